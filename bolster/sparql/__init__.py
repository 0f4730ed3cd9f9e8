"""SPARQL 1.1 text to algebra."""

from bolster.sparql.query import parse_query, parse_term, parse_view

__all__ = ["parse_query", "parse_term", "parse_view"]
