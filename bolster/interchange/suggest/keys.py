"""Finding a source's key. Unique values are not enough: a name, or the odds, must back them."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import prod

from bolster.interchange.suggest.model import Field, Source, listed
from bolster.interchange.suggest.values import Values
from bolster.model.names import identified, naming
from bolster.vocabulary import DATE, DATE_TIME, INTEGER, STRING, TIME

KEY_TYPES = (INTEGER, STRING)
_ORDINAL = re.compile(r"(line|seq|sequence|position|pos|ordinal|version)(number|num|no|nr)?$")
_PERIOD = ("date", "day", "time", "timestamp", "month", "year", "week", "quarter", "period")
_ENOUGH_ROWS = 20  # for a first column to be unique by design
_ENOUGH_REPEATS = 5  # where chance would give this many, it gives none in under 1% of tables
_MOST_CANDIDATES = 6


def named_by(field: Field, sources: Sequence[Source]) -> list[Source]:
    """The sources that the field's name refers to most surely."""
    stem = identified(field.words)
    scores = {each: naming(field.words if stem is None else stem, each.noun) for each in sources}
    best = max(scores.values(), default=0)
    # A cut word, such as `cust`, counts only in an identifier.
    return [each for each in sources if scores[each] == best > (stem is None)]


def find_key(source: Source, sources: Sequence[Source], values: Values) -> None:
    """`sources` are all that are known, itself included."""
    own = _own_identifiers(source, sources)
    for field in own:
        if values.is_unique(source, [field]):
            source.key = (field,)
            return
    source.key = _single(source, sources, values) if not own else ()
    source.key = source.key or _composite(source, own, values)
    if source.key:
        source.key_doubt = (
            f"The key is {listed(source.key)}, which no two rows share. If later rows may, "
            "remove owl:hasKey from the class, or those rows will become one node."
        )
        return
    why = "No column is surely a key"
    if own:
        why = f"{own[0].label} is no key, since it {'repeats' if own[0].complete else 'has gaps'}"
    source.key_doubt = f"{why}. Each row is a node of its own, which nothing can link to."


def unkey_snapshots(sources: Sequence[Source]) -> None:
    """One snapshot does not show that a key spans them all. It keeps one only for a link's sake."""
    targets = {link.target for each in sources for link in each.links}
    for part in (part for each in sources if each.is_snapshot for part in each.with_arrays()):
        if part.key and not part.declared and part not in targets:
            part.key_doubt = (
                f"{listed(part.key)} is no key, since a file of another date may repeat it. "
                "Each row is a node of its own, which nothing can link to."
            )
            part.key = ()


def _own_identifiers(source: Source, sources: Sequence[Source]) -> list[Field]:
    """The fields that are named as identifiers of its own rows, the surest first."""

    def is_own(field: Field) -> bool:
        stem = identified(field.words)
        if stem is None or field.datatype not in KEY_TYPES or _is_ordinal(field):
            return False
        if not stem:
            return field.words[0] in ("id", "uuid", "guid") or field is source.fields[0]
        # `parent_order_id` is another order's.
        return len(stem) <= len(source.noun) and source in named_by(field, sources)

    return sorted(filter(is_own, source.fields), key=lambda each: each.words[-1] != "id")


def _single(source: Source, sources: Sequence[Source], values: Values) -> tuple[Field, ...]:
    for field in source.fields[:1]:
        foreign = any(each is not source for each in named_by(field, sources))
        if foreign or field.datatype not in KEY_TYPES or not values.is_unique(source, [field]):
            break
        is_identifier = identified(field.words) is not None
        if (is_identifier and source.rows >= _ENOUGH_ROWS) or any(
            _refers(other, each, source, field, sources, values)
            for other in sources
            if other is not source and other.versions and other.table
            for each in other.fields
        ):
            return (field,)
    return ()


def _refers(
    other: Source, by: Field, source: Source, to: Field, sources: Sequence[Source], values: Values
) -> bool:
    """The other source has it as a foreign key, with many rows for one."""
    same_name = by.words == to.words and identified(to.words)
    if (
        not (same_name or (named_by(by, [source]) and source in named_by(by, sources)))
        or not by.complete
    ):
        return False
    return other.rows > values.distinct(other, [by]) == values.shared(other, [by], source, [to])


def _composite(source: Source, own: list[Field], values: Values) -> tuple[Field, ...]:
    for fields in _combinations(source, values):
        if own and own[0] not in fields:
            continue
        # Were the fields independent, at least this many pairs of rows would agree on all.
        repeats = source.rows**2 / 2 / prod(values.distinct(source, [each]) for each in fields)
        numbered = len(fields) == 2 and sum(map(_is_ordinal, fields)) == 1
        numbered = numbered and all(
            _is_ordinal(f) or identified(f.words) is not None for f in fields
        )
        if (numbered or repeats >= _ENOUGH_REPEATS) and values.is_unique(source, fields):
            return fields
    return ()


def _combinations(source: Source, values: Values) -> Iterator[tuple[Field, ...]]:
    """Smaller ones first, and of those the ones that number the rows of something."""
    leading = source.fields[:2]
    candidates = [
        each
        for each in source.fields
        if each.complete
        and (_may_identify(each) or (each in leading and each.datatype == STRING))
        and 1 < values.distinct(source, [each]) < source.rows
    ][:_MOST_CANDIDATES]
    for size in (2, 3):
        yield from sorted(
            combinations(candidates, size), key=lambda c: not any(map(_is_ordinal, c))
        )


def _may_identify(field: Field) -> bool:
    if field.datatype in KEY_TYPES:
        is_period = bool(field.words) and field.words[-1] in _PERIOD
        return is_period or _is_ordinal(field) or identified(field.words) is not None
    return field.datatype in (DATE, DATE_TIME, TIME)


def _is_ordinal(field: Field) -> bool:
    ends = ("".join(field.words[i:]) for i in range(len(field.words)))
    return field.datatype == INTEGER and any(map(_ORDINAL.match, ends))
