"""`unnest` and `joins`: the entries that make several rows of one record.

The triples are those of the cross product of all entries, but that product is never built. A row
is made only if the entries in which it is past the first element are all used by one triple.
"""

from dataclasses import replace

from bolster.errors import SourceError
from bolster.model.facts import ROW_COLUMN
from bolster.model.fields import dotted, segments
from bolster.model.kinds import Native
from bolster.model.views import Attribute
from bolster.model.wrapper import FILE_COLUMN, RECORD_COLUMN, Formula, Wrapper
from bolster.sources.attributes import Attributes, Unfit
from bolster.sources.cache import digest
from bolster.sources.checks import Check, Value
from bolster.sources.columns import Columns
from bolster.sources.files import FileVersion
from bolster.sources.nested import Nested, elements, of_json
from bolster.sources.parse import NESTED
from bolster.sources.problems import Problem
from bolster.sources.raw import Raw, RawColumn, Reading
from bolster.sql import text as sql
from bolster.sql.spelling import spell, sql_types
from bolster.vocabulary import DATE_TIME, STRING

LABEL_LENGTH = 16


def file_label(wrapper: Wrapper, file: FileVersion) -> str:
    """The start of the label of each of its records, which then sort as in the file."""
    return digest(wrapper.name, file.path, file.member)[:LABEL_LENGTH]


def expanded(reading: Reading, raw: Raw) -> Raw:
    wrapper = reading.wrapper
    if RECORD_COLUMN not in wrapper.mentioned and not wrapper.entries:
        return raw
    start = sql.string(file_label(wrapper, reading.file))
    label = f"({start} || lpad(CAST({ROW_COLUMN} AS VARCHAR), 13, '0'))"
    raw = replace(raw, columns=raw.columns | {RECORD_COLUMN: RawColumn(label)}, in_place=None)
    if not wrapper.entries:
        return raw
    try:
        return _Expansion(reading, raw).raw()
    except Unfit as unfit:
        raise SourceError(
            unfit.cause.removeprefix(reading.file.name).strip(), unfit.remedy
        ) from None


def joined_problem(wrapper: Wrapper, entry: str, problem: Problem) -> Problem | None:
    """What a problem in a joined wrapper's files means for the one that joins it."""
    lookup = wrapper.lookups[entry]
    used = {each.name for each in lookup.rows.attributes}
    if problem.attributes is not None and used.isdisjoint(problem.attributes):
        return None
    cause = f"in the joined wrapper {lookup.name}, {problem.cause}"
    lacking, agreed = _lacking(wrapper, entry), problem.skipped_by(lookup.rows)
    return replace(problem, cause=cause, attributes=lacking, agreed=agreed, examples=())


def _lacking(wrapper: Wrapper, entry: str) -> tuple[str, ...] | None:
    """The attributes that lack values where the entry fails; None for all."""
    if entry in _filtering(wrapper):
        return None
    formulas = wrapper.attributes.items()
    return tuple(a.name for a, f in formulas if entry in wrapper.entries_behind(f.columns))


def _filtering(wrapper: Wrapper) -> frozenset[str]:
    """The entries that decide whether a row counts."""
    skipping = [name for name, join in wrapper.declaration.joins.items() if join.on_miss == "skip"]
    return wrapper.entries_behind([*(wrapper.where.columns if wrapper.where else ()), *skipping])


def _groups(wrapper: Wrapper) -> set[frozenset[str]]:
    """The sets of entries whose every combination is needed."""
    always = wrapper.entries_behind(wrapper.where.columns if wrapper.where else ())
    for name, join in wrapper.declaration.joins.items():
        if join.on_miss == "skip":
            always |= wrapper.entries[name] - {name}
    together = [atom.attributes() for atom in wrapper.stated] or [tuple(wrapper.attributes)]
    groups = [
        wrapper.entries_behind(c for each in used for c in wrapper.attributes[each].columns)
        for used in together
    ]
    return {always | each for each in (*groups, *wrapper.entries.values())}


class _Expansion:
    """Each entry has a table of its elements. `combos` has a row of their numbers for each row."""

    def __init__(self, reading: Reading, raw: Raw) -> None:
        self._reading, self._wrapper, self._session = reading, reading.wrapper, reading.session
        self._problems = list(raw.problems)
        self._bits = {name: 1 << i for i, name in enumerate(self._wrapper.entries)}
        self._groups = _groups(self._wrapper)
        self._count = 0
        self._numbers: dict[str | None, int] = {}
        self._columns: dict[str | None, dict[str, RawColumn]] = {}
        self._raw = raw
        self._store(
            None, raw.source, raw.columns, f"{ROW_COLUMN} AS id0, {ROW_COLUMN}, {FILE_COLUMN}"
        )
        self._session.rows(
            "CREATE OR REPLACE TEMP TABLE combos AS SELECT id0, 0::BIGINT AS moved FROM t0"
        )

    def raw(self) -> Raw:
        for name in self._wrapper.entries:
            (self._unnest if name in self._wrapper.unnest else self._join)(name)
        columns = self._visible(None)
        record = columns[RECORD_COLUMN].sql
        for entry, n in self._numbers.items():
            if entry is not None:
                label = f"({record} || '.{n}.' || id{n} || '.')"
                columns[dotted([entry, RECORD_COLUMN])] = RawColumn(label)
        wanted = {name: columns[name] for name in self._wrapper.mentioned if name in columns}
        items, kept = self._selected(wanted, whole=False)
        order = ", ".join(f"id{n}" for n in self._numbers.values())
        self._session.rows(
            f"""CREATE OR REPLACE TEMP TABLE expanded AS
            SELECT {", ".join([ROW_COLUMN, FILE_COLUMN, *items])}
            FROM {self._rows()} ORDER BY {order}"""
        )
        return replace(self._raw, source="expanded", columns=kept, problems=self._problems)

    def _selected(
        self, columns: dict[str, RawColumn], whole: bool
    ) -> tuple[list[str], dict[str, RawColumn]]:
        """Items that compute the columns once, and the columns as they then are."""
        items: dict[str, str] = {}

        def named(value: str) -> str:
            self._count += 1
            return items.setdefault(value, f"x{self._count}")

        kept = {
            name: replace(
                each,
                sql=named(each.sql),
                json_type=each.json_type and named(each.json_type),
                json=(named(each.json[0]), named(each.json[1])) if whole and each.json else None,
            )
            for name, each in columns.items()
        }
        return [f"{value} AS {name}" for value, name in items.items()], kept

    def _store(
        self, entry: str | None, source: str, columns: dict[str, RawColumn], own: str
    ) -> None:
        n = self._numbers[entry] = len(self._numbers)
        items, self._columns[entry] = self._selected(columns, whole=True)
        selected = ", ".join([own, *items])
        self._session.rows(f"CREATE OR REPLACE TEMP TABLE t{n} AS SELECT {selected} FROM {source}")

    def _rows(self) -> str:
        joins = " ".join(f"LEFT JOIN t{n} USING (id{n})" for n in self._numbers.values())
        return f"(FROM combos {joins})"

    def _visible(self, within: str | None) -> dict[str, RawColumn]:
        return {
            name: column
            for entry, columns in self._columns.items()
            for name, column in columns.items()
            if self._wrapper.entry_of(name, within) == entry
        }

    def _attributes(self, entry: str, source: str, formula: Formula | None = None) -> Attributes:
        raw = replace(self._raw, source=source, columns=self._visible(entry))
        columns = Columns(self._reading, raw)
        found = (
            {c: columns.possible_types(c) or [STRING] for c in formula.columns} if formula else {}
        )
        types = {name: NESTED if NESTED in each else each[0] for name, each in found.items()}
        return Attributes(self._reading, raw, types)

    def _report(self, entry: str, attributes: Attributes, checks: tuple[Check, ...]) -> None:
        for check in checks:
            if count := attributes.layers.measure([f"count_if({check.failed})"])[0]:
                file, lacking = self._reading.file.name, _lacking(self._wrapper, entry)
                self._problems.append(check.problem(file, attributes.layers, None, count, lacking))

    def _advance(self, entry: str, source: str, on: str, kept: str = sql.TRUE) -> None:
        """Gives each row of `source` the entry's elements: all, or only the first."""
        n = self._numbers[entry]
        masks = {sum(self._bits[e] for e in group) for group in self._groups if entry in group}
        free = sql.or_(*(f"((moved | {mask}) = {mask})" for mask in masks))
        ids = ", ".join(f"id{each}" for each in range(n))
        moved = f"moved | if(place{n} > 1, {self._bits[entry]}, 0)"
        arms = (
            f"""SELECT {ids}, id{n}, {moved} AS moved FROM (FROM {source} WHERE {test})
            LEFT JOIN {table} ON {on} WHERE {kept}"""
            for test, table in (
                (free, f"t{n}"),
                (sql.not_(free), f"(FROM t{n} WHERE place{n} = 1)"),
            )
        )
        self._session.rows(f"CREATE OR REPLACE TEMP TABLE combos AS {' UNION ALL '.join(arms)}")

    def _unnest(self, entry: str) -> None:
        wrapper, formula, n = self._wrapper, self._wrapper.unnest[entry], len(self._numbers)
        parents = [f"id{self._numbers[e]}" for e in (None, *wrapper.entries[entry] - {entry})]
        # One row for each parent, so that a list is not copied for the elements of another.
        joins = " ".join(f"LEFT JOIN t{each[2:]} USING ({each})" for each in parents)
        source = f"(FROM (SELECT DISTINCT {', '.join(parents)} FROM combos) {joins})"
        attributes = self._attributes(entry, source, None if formula.column else formula)
        visible = self._visible(entry)
        try:
            if formula.column:
                attributes.require(formula.column)
                column = visible.get(formula.column) or RawColumn(sql.NULL, '"NULL"')
            else:
                value = attributes.computed(formula, f"unnest.{entry}")
                self._report(entry, attributes, value.checks)
                column = RawColumn(value.sql, value.type, untyped=value.type == "VARCHAR[]")
        except Unfit as unfit:
            self._problems.append(
                unfit.problem(self._reading.file.name, _lacking(self._wrapper, entry))
            )
            column = RawColumn(sql.NULL, '"NULL"')
        names = wrapper.fields_of(entry)
        fields = {segments(name)[1:2] for name in names}
        listed = elements(column, as_map=bool(fields) and fields <= {("key",), ("value",)})
        lists = attributes.layers.select([*parents, f"{listed} AS items"])
        of = ", ".join(f"{each} AS of{n}_{each}" for each in parents)
        self._session.rows(
            f"""CREATE OR REPLACE TEMP TABLE elements AS SELECT {of}, unnest(items) AS element,
            unnest(range(1, len(items) + 1)) AS place{n} FROM ({lists})"""
        )
        sql_type = self._session.describe("SELECT element FROM elements")[0][1]
        if column.type == '"NULL"':
            element = of_json(sql.cast(sql.NULL, "JSON"))
        elif sql_type == "JSON":
            element = of_json("element", column.untyped)
        else:
            element = RawColumn("element", sql_type, column.untyped)
        columns = Nested(self._session, "elements").columns({entry: element}, names)
        self._store(entry, "elements", columns, f"rowid AS id{n}, * EXCLUDE (element)")
        on = " AND ".join(f"{each} IS NOT DISTINCT FROM of{n}_{each}" for each in parents)
        self._advance(entry, "combos", on)

    def _join(self, entry: str) -> None:
        join, n = self._wrapper.declaration.joins[entry], len(self._numbers)
        attributes = self._attributes(entry, self._rows())
        keys = [attributes.value_of(Attribute(name, STRING)) for name in join.using]
        self._report(entry, attributes, tuple(check for key in keys for check in key.checks))
        self._store_matches(entry)
        if join.on_miss == "fail":
            self._report(entry, attributes, (self._miss(entry, keys),))
        ids = [f"id{each}" for each in range(n)]
        items = [*ids, "moved", *(f"{key.sql} AS own{i}" for i, key in enumerate(keys))]
        on = " AND ".join(f"own{i} = key{n}_{i}" for i in range(len(keys)))
        kept = sql.not_null(f"id{n}") if join.on_miss == "skip" else sql.TRUE
        self._advance(entry, f"({attributes.layers.select(items)})", on, kept)

    def _store_matches(self, entry: str) -> None:
        """The other wrapper's rows, once for each distinct set of the values that are used."""
        lookup, n = self._wrapper.lookups[entry], len(self._numbers)

        def column(attribute: Attribute) -> RawColumn:
            if lookup.table is None:
                return RawColumn(sql.cast(sql.NULL, "VARCHAR"))
            found = lookup.table.columns[attribute]
            if isinstance(found.kind, Native) and found.kind.datatype != DATE_TIME:
                return RawColumn(found.names[0], sql_types(found.kind)[0])
            untyped = attribute.datatype == STRING or isinstance(found.kind, Native)
            return RawColumn(spell(found.kind, found.names), untyped=untyped)

        keys = [f"key{n}_{i}" for i in range(len(lookup.keys))]
        values, columns = self._selected({k: column(a) for k, a in lookup.columns.items()}, False)
        items = [
            *(f"{column(a).sql} AS {key}" for a, key in zip(lookup.keys, keys, strict=True)),
            *values,
        ]
        table = f" FROM {lookup.table.sql}" if lookup.table else ""
        listed = ", ".join(keys)
        order = ", ".join([*keys, *(each.sql for each in columns.values())])
        own = f"""row_number() OVER (ORDER BY {order}) AS id{n}, {listed},
            row_number() OVER (PARTITION BY {listed} ORDER BY {order}) AS place{n}"""
        self._store(entry, f"(SELECT DISTINCT {', '.join(items)}{table})", columns, own)

    def _miss(self, entry: str, keys: list[Value]) -> Check:
        join, n = self._wrapper.declaration.joins[entry], self._numbers[entry]
        same = " AND ".join(f"key{n}_{i} = {key.sql}" for i, key in enumerate(keys))
        given = sql.and_(*(sql.not_null(key.sql) for key in keys))
        return Check(
            "unmatched",
            sql.and_(given, f"(NOT EXISTS (FROM (SELECT COLUMNS('^key') FROM t{n}) WHERE {same}))"),
            f"{', '.join(join.using)} = ",
            f"concat_ws(', ', {', '.join(key.sql for key in keys)})",
            f" has no match in the wrapper {join.wrapper}",
            f"Add it there, or set joins.{entry}.on_miss to keep or skip.",
        )
