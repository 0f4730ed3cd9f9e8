"""The systems. Each is a context manager that takes the data, and gives a started `System`."""

from functools import partial

from benchmarks.systems.hand_written import sql
from benchmarks.systems.ontop import ontop_duckdb, ontop_postgresql
from benchmarks.systems.ours import bolster
from benchmarks.systems.triple_store import oxigraph

BY_NAME = {
    "bolster": bolster,
    "sql": sql,
    "ontop-duckdb": ontop_duckdb,
    "ontop-parquet": partial(ontop_duckdb, in_place=True),
    "ontop-postgresql": ontop_postgresql,
    "oxigraph": oxigraph,
}
__all__ = ["BY_NAME", "bolster", "ontop_duckdb", "ontop_postgresql", "oxigraph", "sql"]
