"""Turning each wrapper's files into a typed table: pin, read, parse, stage, profile and prove."""
