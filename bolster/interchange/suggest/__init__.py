"""Drafting wrappers, and the ontology terms that they need, from a profile of the data."""
