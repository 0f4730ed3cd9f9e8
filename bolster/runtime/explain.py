"""How a query is answered; and, when it is analyzed, where the time and the rows go."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import shorten
from typing import Any

from bolster.algebra.traverse import count_scans, scans
from bolster.engines import duck
from bolster.model.facts import Table
from bolster.results.answer import AUTO, DATABASE, DUCKDB, SPARK, Question
from bolster.results.formats import TERMS
from bolster.rewriting import count_conjunctive_queries, minimal_covers
from bolster.runtime import output
from bolster.runtime.compiling import Compiled, Compiler, trusting
from bolster.runtime.hooks import Hooks
from bolster.runtime.inputs import Inputs, Reader
from bolster.runtime.kept import Kept
from bolster.runtime.report import part
from bolster.runtime.routing import Route
from bolster.variables import concealed

Json = dict[str, Any]
_MOST_COVERS = 20
_STAGES = ("parse", "rewrite", "prepare", "optimize", "compile", "execute")
_PLUMBING = ("RESULT_COLLECTOR", "EXPLAIN_ANALYZE")
_UNTOLD = (
    "Estimated Cardinality",
    "Function",
    "Projections",
    "Dynamic Filters",
    "Total Files Read",
)
_LONGEST_DETAIL = 300


class _Clock:
    def __init__(self) -> None:
        self.seconds = dict.fromkeys(_STAGES, 0.0)
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        start, self._last = self._last, time.perf_counter()
        self.seconds[stage] += self._last - start


def explain(
    question: Question,
    shape: str,
    analyze: bool,
    reader: Reader,
    compiler: Compiler,
    hooks: Hooks,
    kept: Kept | None,
) -> Json:
    """It passes by the cache of plans, so that each stage is timed."""
    clock = _Clock()
    query = compiler.planner.parse(question)
    clock.lap("parse")
    planned = compiler.planner.unfold(query, question.optimize)
    clock.lap("rewrite")

    def on(inputs: Inputs) -> Json:
        notes = inputs.left_out(question.partial)
        clock.lap("prepare")
        route = Route(
            question.engine or hooks.engine, shape, inputs, compiler.engine, hooks, explains=True
        )
        compiled = compiler.compile(question, shape, planned, inputs, kept, clock.lap, route)
        platforms = route.place(query, compiled)
        clock.lap("optimize")
        split = route.split(compiled, platforms, Path("moved"))
        statement = output.select(query, replace(compiled, relation=split.relation), TERMS)
        rewriting = compiled.rewriting
        if route.asked == SPARK:
            route.check_on_spark(statement.sql, compiled)
        clock.lap("compile")
        paths = [each.declaration.read.location for each in inputs.release.wrappers.values()]

        def analyzed(last: Compiled, session: Any) -> Json:
            sql = output.select(query, last, TERMS).sql
            is_local = isinstance(session, duck.Session)
            operators = _profile(sql, session, inputs.tables) if is_local else _job(sql, session)
            operators["children"] += [_step(s.platform, rows, took) for s, rows, took in route.ran]
            clock.lap("execute")
            return _analysis(operators, clock)

        with trusting(rewriting, kept):
            analysis = route.run_on(platforms, compiled, analyzed) if analyze else None
        texts = [concealed(sql, paths) for sql in (*(s.sql for s in split.steps), statement.sql)]
        mapped = planned.plan if rewriting else compiled.mapped
        return {
            "release": inputs.release.number,
            "wrappers": sorted({scan.wrapper for scan in scans(mapped)}),
            "conjunctive_queries": count_conjunctive_queries(mapped),
            "covers": minimal_covers(mapped, _MOST_COVERS),
            "scans": count_scans(compiled.mapped),
            "sql": texts[-1],
            "statements": list(inputs.snapshot.statements) if inputs.snapshot else [],
            "engine": DATABASE if route.asked == DATABASE else split.platform,
            "placement": _placement(route, compiled, split.platform, texts),
            "materializations": list(rewriting.names) if rewriting else [],
            "left_out": list(dict.fromkeys((*notes, *compiled.left_out))),
            "analysis": analysis,
        }

    return reader.with_inputs(planned.needs, on, push_down=question.optimize)


def _placement(route: Route, compiled: Compiled, last: str, texts: Sequence[str]) -> Json:
    """`texts` are the statements of the engines' parts, and `last` is the platform of the last."""
    first, second = (each.report() if each else {} for each in (route.pushed, route.placed))
    fetching = first.get("parts", [])[:-1] or _fetches(route)
    running = second.get("parts", [])
    if len(running) != len(texts) or running[-1]["platform"] != last:
        read = sorted({scan.wrapper for scan in scans(compiled.plan) if "#" not in scan.wrapper})
        whole = part(last, "the rest" if fetching else "all", read)
        running = first["parts"][-1:] if first and last == DUCKDB else [whole]
    reasons = route.reasons or ["There is nothing to choose: only DuckDB is at hand for it."]
    return {
        "asked": route.asked,
        "reason": " ".join(reasons) if route.asked == AUTO else "The engine was asked for.",
        "parts": [*fetching, *(p | {"sql": sql} for p, sql in zip(running, texts, strict=True))],
        "moves": [*first.get("moves", []), *second.get("moves", [])],
        "alternatives": [
            {"choice": choice, **each}
            for choice, told in (("database", first), ("engine", second))
            for each in told.get("alternatives", [])
        ],
    }


def _fetches(route: Route) -> list[Json]:
    """For databases whose work could not be estimated."""
    origins = route.inputs.origins.items()
    return [part(origin.connection.platform, "read", [name]) for name, origin in origins]


def _profile(sql: str, session: duck.Session, tables: Mapping[str, Table]) -> Json:
    profile = session.supervise(lambda: session.row(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}"))[1]
    (root,) = json.loads(profile)["operator"]
    while root["type"] in _PLUMBING:
        (root,) = root["children"]
    return _operator(root, tables)


def _job(sql: str, session: duck.Session) -> Json:
    def count() -> int:
        with session.stream(sql) as batches:
            return sum(map(len, batches))

    start = time.perf_counter()
    return _step(SPARK, session.supervise(count), time.perf_counter() - start)


def _step(platform: str, rows: int, seconds: float) -> Json:
    name = f"Part on {'Spark' if platform == SPARK else 'DuckDB'}"
    return {"name": name, "detail": "", "rows": rows, "seconds": seconds, "children": []}


def _analysis(operators: Json, clock: _Clock) -> Json:
    return {
        "rows": operators["rows"],
        "seconds": sum(clock.seconds.values()),
        "stages": [{"name": name, "seconds": spent} for name, spent in clock.seconds.items()],
        "operators": operators,
    }


def _operator(node: Json, tables: Mapping[str, Table]) -> Json:
    told = {
        key.lower(): ", ".join(value) if isinstance(value, list) else str(value)
        for key, value in node["extra_info"].items()
        if value and key not in _UNTOLD
    }
    # A path may hold the value of a variable, and says less than the wrapper's name.
    file = told.pop("filename(s)", "").split(", ")[0]
    readers = ", ".join(name for name, table in tables.items() if file and file in table.sql)
    detail = "; ".join(filter(None, [readers, *map(": ".join, told.items())]))
    children = [_operator(child, tables) for child in node.get("children", ())]
    is_union = node["type"] == "UNION"  # which the engine does not count
    return {
        "name": node["name"].strip().replace("_", " ").capitalize(),
        "detail": shorten(detail, _LONGEST_DETAIL, placeholder=" ..."),
        "rows": sum(each["rows"] for each in children) if is_union else node["intermediate_rows"],
        "seconds": node["timing"],
        "children": children,
    }
