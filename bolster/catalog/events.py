"""The event log and its outbox, in the graph bol:events. They know nothing of what events say.

An event is written in the same update as whatever it reports, with one mark for each webhook that
is to get it. A mark goes only when its receiver has answered.
"""

import json
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bolster.catalog.describe import Statement
from bolster.catalog.store import EVENTS, Catalog, delete_node, insert, now
from bolster.model.terms import Literal
from bolster.vocabulary import BOL, INTEGER


@dataclass(frozen=True, slots=True)
class News:
    """An event that has no number yet."""

    type: str
    text: str  # for people
    data: Mapping[str, Any]
    webhooks: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Event:
    number: int
    key: str  # unlike its number, unique among all projects
    document: str  # one line of JSON


def _node(number: int) -> str:
    return f"{BOL}event:{number}"


def _select(catalog: Catalog, variables: str, pattern: str, then: str = "") -> list[list[str]]:
    return catalog.select(f"SELECT {variables} {{ GRAPH <{EVENTS}> {{ {pattern} }} }} {then}")


def last_number(catalog: Catalog) -> int:
    found = _select(catalog, "?n", f"<{EVENTS}> bol:last ?n")
    return int(found[0][0]) if found else 0


def appended(
    catalog: Catalog, news: Iterable[News], keep: int, webhooks: Iterable[str]
) -> list[str]:
    """Also drops what came before the last `keep` events, unless one of `webhooks` awaits it."""
    number = earlier = last_number(catalog)
    statements: list[Statement] = []
    for number, each in enumerate(news, earlier + 1):
        document = {"id": number, "type": each.type, "timestamp": now(), "text": each.text}
        node = _node(number)
        statements += [
            (node, BOL + "number", Literal(str(number), INTEGER)),
            (node, BOL + "key", Literal(uuid.uuid4().hex)),
            (node, BOL + "record", Literal(json.dumps({**document, "data": each.data}))),
            *((node, BOL + "awaitedBy", Literal(name)) for name in each.webhooks),
        ]
    statements.append((EVENTS, BOL + "last", Literal(str(number), INTEGER)))
    names = ", ".join(str(Literal(name)) for name in webhooks)
    awaited = f"?e bol:awaitedBy ?name FILTER(?name IN ({names}))"
    old = f"?e bol:number ?n FILTER(?n <= {number - keep}) FILTER NOT EXISTS {{ {awaited} }}"
    return [
        f"WITH <{EVENTS}> DELETE {{ ?e ?p ?o }} WHERE {{ {{ SELECT ?e {{ {old} }} }} ?e ?p ?o }}",
        delete_node(EVENTS, EVENTS),
        insert(EVENTS, statements),
    ]


def after(catalog: Catalog, number: int) -> list[Event]:
    pattern = f"?e bol:number ?n FILTER(?n > {number:d}) ?e bol:key ?key ; bol:record ?record"
    rows = _select(catalog, "?n ?key ?record", pattern, "ORDER BY ?n")
    return [Event(int(number), key, record) for number, key, record in rows]


def awaited_by(catalog: Catalog, webhook: str) -> list[int]:
    pattern = f"?e bol:awaitedBy {Literal(webhook)} ; bol:number ?n"
    return [int(number) for (number,) in _select(catalog, "?n", pattern, "ORDER BY ?n")]


def numbered(catalog: Catalog, number: int) -> Event | None:
    rows = _select(catalog, "?key ?record", f"<{_node(number)}> bol:key ?key ; bol:record ?record")
    return Event(number, *rows[0]) if rows else None


def mark_delivered(catalog: Catalog, number: int, webhook: str) -> None:
    mark = f"<{_node(number)}> bol:awaitedBy {Literal(webhook)}"
    catalog.update([f"DELETE DATA {{ GRAPH <{EVENTS}> {{ {mark} }} }}"])
