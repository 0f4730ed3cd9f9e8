"""The graph bol:profiles: each feed's memory, and what people may ask of it."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache

from pydantic import TypeAdapter, ValidationError

from bolster.catalog.describe import Statement, attribute_iri, source_iri
from bolster.catalog.store import PROFILES, Catalog, delete, insert
from bolster.model.profiles import Memory, Trend
from bolster.model.templates import iri_safe
from bolster.model.terms import Iri, Literal
from bolster.model.wrapper import Wrapper
from bolster.vocabulary import BOL, DATE_TIME, DCAT, DCTERMS, DOUBLE, DQV, INTEGER, PROV, TYPE

# A column of the last arrival, with each wrapper that reads it and that wrapper's name for it.
Column = tuple[str, Trend, Iterable[tuple[Wrapper, str]]]
_PARTS = "bol:arrival|bol:schema|bol:profiledColumn|bol:profiledColumn/<%shasQualityMeasurement>"


@cache
def _adapter() -> TypeAdapter[Memory]:
    return TypeAdapter(Memory)


def texts(catalog: Catalog) -> dict[str, str]:
    found = catalog.select(f"SELECT ?f ?m {{ GRAPH <{PROFILES}> {{ ?f bol:memory ?m }} }}")
    return {row[0]: row[1] for row in found}


def text(catalog: Catalog, feed: str) -> str:
    found = catalog.select(f"SELECT ?m {{ GRAPH <{PROFILES}> {{ <{feed}> bol:memory ?m }} }}")
    return found[0][0] if found else ""


def parsed(memory: str) -> Memory:
    """One that another Bolster wrote in another form is learnt again."""
    try:
        return _adapter().validate_json(memory.encode()) if memory else Memory()
    except ValidationError:
        return Memory()


def forget(feed: str) -> list[str]:
    return [
        delete(PROFILES, f"<{feed}> {_PARTS % DQV} ?s . ?s ?p ?o"),
        f"DELETE WHERE {{ GRAPH <{PROFILES}> {{ <{feed}> ?p ?o }} }}",
    ]


def save(
    catalog: Catalog,
    feed: str,
    wrapper: Wrapper,
    memory: Memory,
    columns: Iterable[Column],
    every: float | None,
) -> None:
    statements: list[Statement] = [
        (feed, TYPE, Iri(DCAT + "Distribution")),
        (feed, BOL + "feedOf", Iri(source_iri(wrapper.source))),
        (feed, BOL + "path", Literal(wrapper.declaration.read.location)),
        (feed, BOL + "files", Literal(str(len(memory.files)), INTEGER)),
        (
            feed,
            BOL + "memory",
            Literal(_adapter().dump_json(memory, exclude_defaults=True).decode()),
        ),
        *_history(feed, memory),
        *(each for column in columns for each in _column(feed, *column)),
    ]
    if every:
        statements.append((feed, BOL + "arrivalInterval", Literal(repr(float(every)), DOUBLE)))
    catalog.update([*forget(feed), insert(PROFILES, statements)])


def moment(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def _history(feed: str, memory: Memory) -> Iterator[Statement]:
    for last in memory.arrivals[-1:]:
        yield feed, DCTERMS + "modified", Literal(moment(last.time), DATE_TIME)
    for i, arrival in enumerate(memory.arrivals):
        node = f"{feed}/arrival/{i}"
        yield feed, BOL + "arrival", Iri(node)
        yield node, TYPE, Iri(BOL + "Arrival")
        yield node, TYPE, Iri(PROV + "Entity")
        yield node, BOL + "name", Literal(arrival.name)
        yield node, PROV + "generatedAtTime", Literal(moment(arrival.time), DATE_TIME)
        if arrival.rows is not None:
            yield node, BOL + "rows", Literal(str(arrival.rows), INTEGER)
    for name, shape in memory.shapes.items():
        node = f"{feed}/schema/{name}"
        yield feed, BOL + "schema", Iri(node)
        yield node, TYPE, Iri(BOL + "Schema")
        yield node, PROV + "generatedAtTime", Literal(moment(shape.since), DATE_TIME)
        yield node, BOL + "header", Literal(", ".join(shape.names))
        yield from ((node, BOL + "columnName", Literal(each)) for each in shape.names)


def _column(
    feed: str, name: str, trend: Trend, uses: Iterable[tuple[Wrapper, str]]
) -> Iterator[Statement]:
    node = f"{feed}/column/{iri_safe(name)}"
    yield feed, BOL + "profiledColumn", Iri(node)
    yield node, TYPE, Iri(BOL + "ColumnProfile")
    yield node, BOL + "name", Literal(name)
    yield node, BOL + "valueType", Literal(trend.last.type)
    yield node, BOL + "distinctValues", Literal(str(trend.last.distinct), INTEGER)
    for wrapper, column in uses:
        for attribute in (a for a, f in wrapper.attributes.items() if column in f.columns):
            yield node, BOL + "feedsAttribute", Iri(attribute_iri(wrapper.name, attribute.name))
    for filled in trend.fills[-1:]:
        measurement = f"{node}/completeness"
        yield node, DQV + "hasQualityMeasurement", Iri(measurement)
        yield measurement, TYPE, Iri(DQV + "QualityMeasurement")
        yield measurement, DQV + "isMeasurementOf", Iri(BOL + "completeness")
        yield measurement, DQV + "value", Literal(repr(round(float(filled), 4)), DOUBLE)
