"""Ontologies, wrappers, releases and facts about data, as plain immutable values."""
