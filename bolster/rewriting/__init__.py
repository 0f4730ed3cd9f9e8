"""LAV rewriting by inverse rules: a query over the ontology becomes a plan over the wrappers."""

from bolster.rewriting.covers import count_conjunctive_queries, minimal_covers
from bolster.rewriting.index import Index
from bolster.rewriting.unfold import rewrite

__all__ = ["Index", "count_conjunctive_queries", "minimal_covers", "rewrite"]
