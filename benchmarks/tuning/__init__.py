"""Tuning's figures, each beside its target: python -m benchmarks.tuning --help"""
