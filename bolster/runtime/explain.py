"""How a query is answered; and, when it is analyzed, where the time and the rows go."""

import json
import time
from collections.abc import Mapping
from textwrap import shorten
from typing import Any

from bolster.algebra.traverse import count_scans, scans
from bolster.engines import duck
from bolster.model.facts import Table
from bolster.results.answer import Question
from bolster.results.formats import TERMS
from bolster.rewriting import count_conjunctive_queries, minimal_covers
from bolster.runtime import output
from bolster.runtime.compiling import Compiler, trusting
from bolster.runtime.inputs import Inputs, Reader
from bolster.runtime.kept import Kept
from bolster.sources.files import unexpand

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
        compiled = compiler.compile(question, shape, planned, inputs, kept, clock.lap)
        statement, rewriting = output.select(query, compiled, TERMS), compiled.rewriting
        clock.lap("compile")
        paths = [each.declaration.read.location for each in inputs.release.wrappers.values()]
        analysis = None
        with trusting(rewriting, kept):
            if analyze:
                with compiler.engine.session(inputs.folders) as session:
                    analysis = _analysis(statement.sql, session, clock, inputs.tables)
        mapped = planned.plan if rewriting else compiled.plan
        return {
            "release": inputs.release.number,
            "wrappers": sorted({scan.wrapper for scan in scans(mapped)}),
            "conjunctive_queries": count_conjunctive_queries(mapped),
            "covers": minimal_covers(mapped, _MOST_COVERS),
            "scans": count_scans(compiled.plan),
            "sql": unexpand(statement.sql, paths),
            "statements": list(inputs.snapshot.statements) if inputs.snapshot else [],
            "engine": duck.NAME,
            "materializations": list(rewriting.names) if rewriting else [],
            "left_out": list(dict.fromkeys((*notes, *compiled.left_out))),
            "analysis": analysis,
        }

    return reader.with_inputs(planned.needs, on, push_down=question.optimize)


def _analysis(sql: str, session: duck.Session, clock: _Clock, tables: Mapping[str, Table]) -> Json:
    profile = session.supervise(lambda: session.row(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}"))[1]
    clock.lap("execute")
    (root,) = json.loads(profile)["operator"]
    while root["type"] in _PLUMBING:
        (root,) = root["children"]
    operators = _operator(root, tables)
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
