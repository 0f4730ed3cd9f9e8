"""Seeded changes to real tables, each with the answer that it should leave."""

import csv
import io
import random
import zipfile
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

FORMATS = ("csv", "json", "parquet", "database", "api")
_PARSERS = {
    "string": str,
    "integer": int,
    "decimal": Decimal,
    "dateTime": lambda text: datetime.fromisoformat(text).replace(tzinfo=UTC),
}
# The file, and the columns that are taken from it with the type of each.
_TABLES = {
    "STOPS.csv": "stop_id stop_code stop_name stop_desc stop_lat:decimal stop_lon:decimal "
    "location_type:integer parent_station",
    "STOP_TIMES.csv": "trip_id arrival_time stop_id stop_sequence:integer "
    "shape_dist_traveled:decimal",
    "SHAPES.csv": "shape_id shape_pt_lat:decimal shape_pt_lon:decimal shape_pt_sequence:integer "
    "shape_dist:decimal",
    "FREQUENCIES.csv": "trip_id start_time end_time headway_secs:integer",
    "03-21-2020.csv": "Province/State Country/Region Last_Update:dateTime Confirmed:integer "
    "Deaths:integer Latitude:decimal Longitude:decimal",
    "06-03-2020.csv": "Admin2 Province_State Last_Update:dateTime Lat:decimal Long_:decimal "
    "Confirmed:integer Deaths:integer Combined_Key Incidence_Rate:decimal",
}
_UNLIKE = "zq fld7 wert campo attr_x c9 misc data2 val_b info".split()


@dataclass(frozen=True)
class Column:
    name: str  # with a dot if it is nested
    type: str
    values: tuple


def real_tables(shared: Path) -> list[list[Column]]:
    tables = []
    for name, columns in _TABLES.items():
        if name[0].isdigit():
            content = (shared / "data/covid" / name).read_bytes()
        else:
            with zipfile.ZipFile(shared / "data/gtfs/madrid-feed.zip") as feed:
                content = feed.read(name)
        header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig")))
        names = [each.strip().replace(" ", "_") for each in header]
        table = []
        for column, _, type in (each.partition(":") for each in columns.split()):
            at, parse = names.index(column), _PARSERS[type or "string"]
            cells = (row[at].strip() for row in rows if row)
            table.append(
                Column(column, type or "string", tuple(parse(c) if c else None for c in cells))
            )
        tables.append(table)
    return tables


@dataclass
class Case:
    kind: str
    format: str
    is_glob: bool
    calm: list[list[Column]]  # the arrivals before the change
    mapped: list[Column]
    optional: set[str]
    after: list[Column] | None  # None if the source vanishes
    truth: dict[str, tuple]  # what each mapped column means in the changed arrival
    foreign: list[Column]  # the other publisher's, so that none is one of these renamed
    renames: dict[str, str] = field(default_factory=dict)
    breaking: set[str] = field(default_factory=set)  # the mapped columns that are hit
    notes: list[str] = field(default_factory=list)

    def edit(self, column: Column, **changes) -> None:
        self.after = [replace(c, **changes) if c.name == column.name else c for c in self.after]


def make_case(tables: list[list[Column]], number: int, seed: int) -> Case:
    chance, kinds = random.Random(f"{seed} {number}"), [*_STEPS, "several"]
    kind, format = kinds[number % len(kinds)], FORMATS[number // len(kinds) % len(FORMATS)]
    if kind == "nest" and format in ("csv", "database"):
        format = chance.choice(("json", "parquet", "api"))
    chosen, size = chance.randrange(len(tables)), chance.randint(40, 150)
    table, foreign = tables[chosen], [c for t in (tables[4:], tables[:4])[chosen >= 4] for c in t]
    is_glob = format in ("csv", "json", "parquet") and chance.random() < 0.5
    total = len(table[0].values)
    # An arrival has other rows altogether, or mostly the same ones as the last.
    pool = range(total) if chance.random() < 0.6 else chance.sample(range(total), int(size * 1.3))

    def arrival() -> list[Column]:
        rows = sorted(chance.sample(pool, int(size * chance.uniform(0.8, 1.2))))
        return [replace(c, values=tuple(c.values[i] for i in rows)) for c in table]

    calm, after = [arrival(), arrival()], arrival()
    unmapped = chance.choice(table).name if chance.random() < 0.5 else None
    mapped = [each for each in after if each.name != unmapped]
    optional = {each.name for each in mapped[1:] if chance.random() < 0.15}
    truth = {each.name: each.values for each in mapped}
    case = Case(kind, format, is_glob, calm, mapped, optional, after, truth, foreign)
    steps = [kind]
    if kind == "several":
        options = ("add", "drop", "rename alike", "rename unlike", "rename unlike", "rescale")
        steps = [*chance.sample(options, 3), *["reorder"] * (chance.random() < 0.3)]
    for step in steps:
        _STEPS[step](case, chance)
    return case


def _target(case: Case, chance: random.Random, fits=lambda column: True) -> Column | None:
    """A mapped column that no other step has changed, and that has values."""
    free = [c for c in case.mapped if c.name not in case.breaking and any(c.values) and fits(c)]
    found = chance.choice(free) if free else None
    case.breaking |= {found.name} if found else set()
    return found


def _add(case: Case, chance: random.Random) -> None:
    new = chance.choice(case.foreign)
    values = tuple(chance.choices(new.values, k=len(case.after[0].values)))
    case.after.insert(chance.randint(0, len(case.after)), replace(new, values=values))
    case.notes.append(f"+{new.name}")


def _drop(case: Case, chance: random.Random) -> None:
    if column := _target(case, chance, lambda c: c.name not in case.optional):
        case.after.remove(column)
        case.truth[column.name] = (None,) * len(column.values)
        case.notes.append(f"-{column.name}")


def _rename(case: Case, column: Column | None, name: str) -> None:
    if column:
        case.edit(column, name=name)
        case.renames[column.name] = name
        case.notes.append(f"{column.name}>{name}")


def _rename_alike(case: Case, chance: random.Random) -> None:
    if column := _target(case, chance):
        words = column.name.replace("/", "_").strip("_").split("_")
        options = (
            words[0].lower() + "".join(map(str.title, words[1:])) + "Value" * (len(words) == 1),
            "-".join(word[:3] for word in words) + "2" * (len(words[0]) < 4),
            f"{column.name}_v2",
            f"the {' '.join(words)}",
        )
        _rename(case, column, chance.choice(options))


def _rename_unlike(case: Case, chance: random.Random) -> None:
    free = [each for each in _UNLIKE if each not in case.renames.values()]
    _rename(case, _target(case, chance), chance.choice(free))


def _nest(case: Case, chance: random.Random) -> None:
    for _ in range(chance.randint(1, 2)):
        if column := _target(case, chance):
            _rename(case, column, f"detail.{column.name}")


def _reorder(case: Case, chance: random.Random) -> None:
    chance.shuffle(case.after)


def _retype(case: Case, chance: random.Random) -> None:
    if not (column := _target(case, chance, lambda c: c.type != "string")):
        return
    ways = {
        "integer": [("string", lambda v: f"{v} units"), ("decimal", lambda v: v + Decimal("0.5"))],
        "decimal": [("string", lambda v: f"${v:f}"), ("string", lambda v: f"{v:f} m")],
        "dateTime": [
            ("string", lambda v: v.strftime("%d/%m/%y %H:%M:%S")),
            ("integer", lambda v: int(v.timestamp())),
        ],
    }
    type, convert = chance.choice(ways[column.type])
    values = tuple(None if each is None else convert(each) for each in column.values)
    case.edit(column, type=type, values=values)
    if type == "decimal":
        case.truth[column.name] = values
    case.notes.append(f"{column.name}={next(filter(None, values))}")


def _rescale(case: Case, chance: random.Random) -> None:
    if column := _target(case, chance, lambda c: c.type in ("integer", "decimal")):
        factor = chance.choice((1000, 1000, 100, 10**6))
        if column.type == "decimal" and chance.random() < 0.4:
            factor = Decimal(1) / 1000
        case.edit(column, values=tuple(v and v * factor for v in column.values))
        case.notes.append(f"{column.name}*{factor}")


def _swap(case: Case, chance: random.Random) -> None:
    """Of two columns of one type, since other swaps fail as bad values."""
    types = [each.type for each in case.mapped]
    one = _target(case, chance, lambda c: types.count(c.type) > 1)
    other = one and _target(case, chance, lambda c: c.type == one.type)
    if other:
        case.edit(one, values=other.values)
        case.edit(other, values=one.values)
        case.notes.append(f"{one.name}<>{other.name}")
    else:
        case.breaking.clear()


def _vanish(case: Case, _: random.Random) -> None:
    case.after, case.breaking = None, set(case.truth)


_STEPS = {
    "add": _add,
    "drop": _drop,
    "rename alike": _rename_alike,
    "rename unlike": _rename_unlike,
    "reorder": _reorder,
    "retype": _retype,
    "nest": _nest,
    "rescale": _rescale,
    "swap": _swap,
    "vanish": _vanish,
}
