"""Finding foreign keys: fields that are named for a key, and hold only values of it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product

from bolster.interchange.suggest.keys import KEY_TYPES, named_by
from bolster.interchange.suggest.model import Field, Link, Source, listed
from bolster.interchange.suggest.values import Values
from bolster.model.names import identified
from bolster.sql import text as sql
from bolster.vocabulary import DECIMAL, STRING

Load = Callable[[Source], bool]
_SAME_KIND = {"parent", "manager", "supervisor", "boss", "reports"}
_ENOUGH_CODES = 5  # distinct texts, for inclusion to be no chance


def follow_references(source: Source) -> None:
    fields = {each.label: each for each in source.fields}
    for reference in source.references:
        target = reference.target
        by = dict(zip(reference.referenced, reference.columns, strict=False))
        if target.key and by.keys() == {each.label for each in target.key}:
            source.links.append(Link(tuple(fields[by[each.label]] for each in target.key), target))
        else:
            names = " and ".join(reference.columns)
            source.doubts.append(
                f"{names} refers to {target.name}, but not by its key, so it is no link."
            )


def find_links(source: Source, known: Sequence[Source], values: Values, load: Load) -> None:
    """`load` reads a target's keys on first need, and tells whether it could."""
    declared = {name for each in source.references for name in each.columns}
    targets = [each for each in known if each.key]
    classes: dict[object, list[Source]] = defaultdict(list)  # a class may have several sources
    for target in targets:
        classes[target.iri or target].append(target)

    def held(fields: tuple[Field, ...], target: Source) -> int:
        alike = list(filter(load, classes[target.iri or target]))
        return values.among_keys(source, fields, alike) if alike else 0

    found: dict[tuple[Field, ...], dict[object, Source]] = defaultdict(dict)
    named_for = {field: set(named_by(field, known)) for field in source.fields}
    for target in targets:
        for fields in _named(source, target, named_for):
            if declared.isdisjoint(each.label for each in fields):
                found[fields].setdefault(target.iri or target, target)
    for fields, named in found.items():
        _link(source, fields, {each: held(fields, each) for each in named.values()}, values)
    coded = [each[0] for each in classes.values() if [f.datatype for f in each[0].key] == [STRING]]
    others = [each for each in coded if not _is_same(each, source)]
    for field in source.fields if others else ():
        is_open = field.label not in declared and (field,) not in found and (field,) != source.key
        if is_open and _holds_codes(source, field, values):
            count = values.distinct(source, [field])
            holding = [each for each in others if held((field,), each) == count]
            if len(holding) == 1:
                source.links.append(Link((field,), holding[0]))
                field.doubts.append(f"Only its values link {field.label} to {holding[0].name}.")


def _is_same(one: Source, other: Source) -> bool:
    return one is other or one.iri == other.iri != ""


def _named(
    source: Source, target: Source, named_for: dict[Field, set[Source]]
) -> Iterator[tuple[Field, ...]]:
    if len(target.key) > 1:
        options = [[f for f in source.fields if _has_name(f, part)] for part in target.key]
        if not _is_same(target, source):
            yield from (each for each in product(*options) if set(each) != set(source.key))
        return
    (key,) = target.key
    for field in source.fields:
        if field.datatype not in (*KEY_TYPES, DECIMAL, key.datatype):
            continue
        names_it = target in named_for[field] and (
            identified(field.words) is not None or field.datatype == key.datatype
        )
        has_name = bool(identified(key.words)) and _has_name(field, key)
        if _is_same(target, source):
            is_identifier = identified(field.words) is not None
            named = has_name or _SAME_KIND.intersection(field.words) or (names_it and is_identifier)
            if named and (field,) != source.key:
                yield (field,)
        elif (names_it or has_name) and (source.key != (field,) or source.declared):
            yield (field,)


def _has_name(field: Field, key: Field) -> bool:
    """`ship_customer_id` has the name of `customer_id`."""
    return any("".join(field.words[i:]) == "".join(key.words) for i in range(len(field.words)))


def _link(
    source: Source, fields: tuple[Field, ...], shared: dict[Source, int], values: Values
) -> None:
    """`shared` has each target that the fields are named for, with how many of their values."""
    count, named = values.distinct(source, fields), list(shared)
    holding = [each for each in named if shared[each] == count]
    holding = holding or [each for each in named if source.iri in each.referrers]
    nearest = max(named, key=shared.__getitem__)
    if not (shared[nearest] or any(source.iri in each.referrers for each in holding)):
        return
    if len(holding) == 1:
        source.links.append(Link(fields, holding[0]))
    elif holding:
        options = " or to ".join(each.name for each in holding)
        fields[0].doubts.append(f"{listed(fields)} may refer to {options}, so it is no link.")
    else:
        fields[0].doubts.append(
            f"{listed(fields)} may refer to {nearest.name}, which lacks "
            f"{count - shared[nearest]:,} of its {count:,} values, so it is no link."
        )


def _holds_codes(source: Source, field: Field, values: Values) -> bool:
    """Numbers fall among other numbers by chance, but codes such as `LHR` do not."""
    return (
        field.datatype == STRING
        and values.distinct(source, [field]) >= _ENOUGH_CODES
        and not values.any(source.table, sql.matches(field.sql, r"[^\pL]*|."))
    )
