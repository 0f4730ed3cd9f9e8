"""The 22 TPC-H queries as SPARQL over an ontology, each beside its hand-written SQL.

The queries are derived from TPC-H. Times measured with them are not TPC-H results.
"""

from collections.abc import Mapping
from pathlib import Path
from string import Template

from benchmarks.workloads.tpch.data import (
    ONTOLOGY,
    VARIANTS,
    derive,
    generate,
    make_project,
    sql_views,
)
from benchmarks.workloads.tpch.parameters import parameters
from benchmarks.workloads.tpch.tables import FOREIGN_KEYS, PRIMARY_KEYS, TABLES

__all__ = [
    "FOREIGN_KEYS", "NUMBERS", "ONTOLOGY", "PREFIXES", "PRIMARY_KEYS", "TABLES", "VARIANTS",
    "derive", "generate", "make_project", "parameters", "sparql", "sql", "sql_views",
]  # fmt: skip

NUMBERS = range(1, 23)
PREFIXES = "PREFIX : <http://example.org/tpch#>\nPREFIX xsd: <http://www.w3.org/2001/XMLSchema#>\n"


def sparql(number: int, values: Mapping[str, object]) -> str:
    return PREFIXES + _template(number, "rq").substitute(values)


def sql(number: int, values: Mapping[str, object], variant: str = "plain") -> str:
    """It reads the variant's `sql_views`, and gives the SPARQL's columns and order."""
    return _template(number, "sql").substitute(values, all="_all" if variant == "repeated" else "")


def _template(number: int, suffix: str) -> Template:
    return Template((Path(__file__).parent / f"queries/q{number:02}.{suffix}").read_text())
