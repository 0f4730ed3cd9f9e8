"""Lining up the columns of a source's schema versions, so that a renamed one is one field."""

from bolster.interchange.suggest.model import Field, Source
from bolster.interchange.suggest.values import MOST, Values
from bolster.model.names import abbreviates, without_shared_prefix
from bolster.sql import text as sql


def fields_of(source: Source, array: str | None) -> list[Field]:
    """Of its rows, or of one array's elements. Only the spelling of a field's names may differ."""
    fields: dict[object, Field] = {}
    for version in source.versions:
        columns = [each for each in version.columns if each.array == array]
        labels = [each.label.removeprefix(f"{array}.") if array else each.label for each in columns]
        names = without_shared_prefix(labels)
        for column, name in zip(columns, names, strict=True):
            key: object = "".join(name) if names.count(name) == 1 and name else (column.label,)
            if key in fields and version in fields[key].columns:
                key = (column.label,)
            field = fields.setdefault(key, Field(column.label, name, {}, f"f{len(fields)}"))
            field.columns[version] = column
    return list(fields.values())


def merge_renamed(source: Source, values: Values) -> None:
    """Two fields that no version has together are one, if their names or their values say so."""
    for new in list(source.fields):
        earlier = source.fields[: source.fields.index(new)]
        gone = [old for old in earlier if old.columns.keys().isdisjoint(new.columns)]
        alike = [old for old in gone if abbreviates(old.words, new.words)] or [
            old for old in gone if _has_same_values(source, old, new, values)
        ]
        if len(alike) == 1:
            (old,) = alike
            both = sql.coalesce(old.sql, new.sql)
            # A new column, since what was counted of the old one is remembered.
            old.sql += new.sql
            values.session.rows(f"ALTER TABLE {source.table} ADD {old.sql} VARCHAR")
            values.session.rows(f"UPDATE {source.table} SET {old.sql} = {both}")
            old.columns |= new.columns
            old.doubts.append(f"{new.label} is taken to be {old.label}, renamed.")
            source.fields.remove(new)
        elif lost := [old for old in gone if _places(old) & _places(new)]:
            new.doubts.append(f"If {new.label} is {lost[0].label} renamed, give both one feature.")


def _has_same_values(source: Source, old: Field, new: Field, values: Values) -> bool:
    """Any two columns of small numbers overlap, so those count only with a word in common."""
    has_letters = values.any(source.table, f"regexp_matches({new.sql}, '\\pL')")
    related = has_letters or (_places(old) & _places(new) and set(old.words) & set(new.words[-1:]))
    return bool(related) and values.overlap(source, old, source, new) >= MOST


def _places(field: Field) -> set[int]:
    return {[c.label for c in v.columns].index(own.label) for v, own in field.columns.items()}
