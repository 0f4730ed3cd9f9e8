"""The decisions of tuning, in the catalogue."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from bolster.catalog.describe import Statement
from bolster.catalog.store import TUNING, Catalog, delete, insert
from bolster.model.terms import Iri, Literal
from bolster.model.wrapper import wrapper_iri
from bolster.vocabulary import BOL, DATE_TIME, DOUBLE, INTEGER, STRING, TYPE

MOST_DECISIONS = 500


@dataclass(frozen=True, slots=True)
class Decision:
    time: str
    action: str  # build, refresh, keep, drop or reject
    name: str
    description: str
    reason: str
    bytes: int
    predicted_gain: float | None
    measured_gain: float | None
    wrappers: tuple[str, ...] = ()


_PROPERTIES = {
    "time": ("time", DATE_TIME),
    "action": ("decided", STRING),
    "name": ("materialization", STRING),
    "description": ("definition", STRING),
    "reason": ("reason", STRING),
    "bytes": ("bytes", INTEGER),
    "predicted_gain": ("predictedGain", DOUBLE),
    "measured_gain": ("measuredGain", DOUBLE),
}
_NUMBERED = "?s a bol:TuningDecision ; bol:number ?n"


def record(catalog: Catalog, decisions: Sequence[Decision]) -> None:
    """The oldest make room."""
    numbers = catalog.select(f"SELECT ?n {{ GRAPH <{TUNING}> {{ {_NUMBERED} }} }}")
    number = max((int(row[0]) for row in numbers), default=0)
    statements: list[Statement] = []
    for decision in decisions:
        node = f"{BOL}decision:{(number := number + 1)}"
        statements += [
            (node, TYPE, Iri(BOL + "TuningDecision")),
            (node, BOL + "number", Literal(str(number), INTEGER)),
            *((node, BOL + "about", Iri(wrapper_iri(name))) for name in decision.wrappers),
            *(
                (node, BOL + term, Literal(str(value), datatype))
                for name, (term, datatype) in _PROPERTIES.items()
                if (value := getattr(decision, name)) is not None
            ),
        ]
    old = f"{_NUMBERED} ; ?p ?o FILTER(?n <= {number - MOST_DECISIONS})"
    catalog.update([insert(TUNING, statements), delete(TUNING, old)])


def latest(catalog: Catalog, most: int) -> list[dict[str, object]]:
    """The newest first, by the names of `Decision`'s fields."""
    fields = {BOL + term: (name, datatype) for name, (term, datatype) in _PROPERTIES.items()}
    newest = f"{{ SELECT ?s ?n {{ {_NUMBERED} }} ORDER BY DESC(?n) LIMIT {most} }}"
    found: dict[int, dict[str, object]] = {}
    for number, term, value in catalog.select(
        f"SELECT ?n ?p ?o {{ GRAPH <{TUNING}> {{ {newest} ?s ?p ?o }} }}"
    ):
        if term in fields:
            name, datatype = fields[term]
            decision = found.setdefault(int(number), dict.fromkeys(_PROPERTIES))
            decision[name] = json.loads(value) if datatype in (INTEGER, DOUBLE) else value
    return [found[number] for number in sorted(found, reverse=True)]
