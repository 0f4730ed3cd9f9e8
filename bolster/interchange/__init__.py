"""Drafting wrappers from data, and bringing mappings in and out."""
