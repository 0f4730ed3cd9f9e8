"""The engine that was asked for: whether it can be used, and what takes over if it fails."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

from bolster.engines.duck import Engine
from bolster.errors import EngineError, InvalidInput, Stopped, Unsupported, printable
from bolster.results.answer import AUTO, DATABASE, DUCKDB, SPARK
from bolster.runtime.hooks import Hooks
from bolster.runtime.inputs import Inputs

log = logging.getLogger("bolster")
T = TypeVar("T")


def not_on_duckdb(wrapper: str) -> Unsupported:
    cause = f"DuckDB cannot run a scan of {wrapper}, which only Spark can read where it lies"
    return Unsupported(cause, "Use the engine auto or spark, or raise spark.min_size.")


def run_whole(
    asked: str, inputs: Inputs, engine: Engine, hooks: Hooks, work: Callable[[Any], T]
) -> T:
    """For work that reads all of its tables, and so is best done where the largest lie."""
    if asked == DATABASE:
        raise Unsupported("A database cannot write the graph", "Use the engine auto.")
    check_engine(asked, inputs, hooks)
    homes = {table.home: name for name, table in inputs.tables.items()}
    if asked == DUCKDB and "cluster" in homes:
        raise not_on_duckdb(homes["cluster"])
    is_bound = asked == SPARK or "cluster" in homes
    is_near = asked == AUTO and "shared" in homes
    if (cluster := engine.cluster) and (is_bound or (is_near and not cluster.was_just_lost)):
        with nullcontext() if is_bound else falling_back([]), cluster.session() as session:
            return work(session)
    with engine.session(inputs.folders) as local:
        return work(local)


@contextmanager
def falling_back(reasons: list[str]) -> Iterator[None]:
    """Passes over a failure of Spark. If the query itself is at fault, DuckDB will say so."""
    try:
        yield
    except Stopped:
        raise
    except (EngineError, InvalidInput) as error:
        log.warning("DuckDB takes over from Spark. %s", printable(str(error)))
        reasons.append(f"DuckDB took over from Spark. {error.cause}.")


def check_engine(asked: str, inputs: Inputs, hooks: Hooks) -> None:
    if asked == SPARK:
        if hooks.cluster is None:
            raise Unsupported("Spark is not used for this", "Leave out the engine.")
        hooks.cluster()
    if asked == DATABASE and not inputs.origins:
        from bolster.runtime.pushing import not_in_database

        inputs.left_out(False)  # a database that is down is the better explanation
        named = f"a scan of {next(iter(inputs.needs))}" if inputs.needs else "this query"
        raise not_in_database(f"{named}, for which nothing is read live from a database")
