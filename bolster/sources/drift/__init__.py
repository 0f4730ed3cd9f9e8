"""Profiling each arrival, and telling how it differs from those before it.

It lies below the queries, since a change that would make an answer wrong must fail the query.
"""
