"""One version of one file, as a wrapper reads it; and many of them as that wrapper's table."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import reduce
from typing import Any

from bolster.model.facts import ROW_COLUMN, Column, Files, Home, Selection, Table
from bolster.model.kinds import TEXT, Lexical, LiteralKind, Native, widen_literals
from bolster.model.views import Attribute
from bolster.sources.forms import Found
from bolster.sources.parquet_files import ROW_NUMBER, ROWS_PER_FILE, read_parquet
from bolster.sources.problems import Problem
from bolster.sql.spelling import sql_types
from bolster.sql.terms import Term, conform

_MOST_MISJUDGED = 3  # times a table's size, within which its files stay in their order


@dataclass(frozen=True, slots=True)
class Cells:
    """An attribute in one file. With no `kind`, it has no value there."""

    kind: LiteralKind | None = None
    sql: tuple[str, ...] = ()
    nullable: bool = True


@dataclass(frozen=True, slots=True)
class Recipe:
    """How to get typed rows: select each of the `layers` from the one before, and then filter."""

    layers: tuple[tuple[str, ...], ...] = (("*", ROW_NUMBER),)
    where: str | None = None

    def select(self, items: list[str], source: str) -> str:
        for layer in self.layers:
            source = f"(SELECT {', '.join(layer)} FROM {source})"
        return f"SELECT {', '.join(items)} FROM {source}" + (
            f" WHERE {self.where}" if self.where else ""
        )

    def direct(self, values: Mapping[str, str]) -> dict[str, str]:
        """Those of the named values that are null or columns of the files, as SQL over those."""
        if self.where or len(self.layers) > 1:
            return {}
        items = (item.rpartition(" AS ") for item in self.layers[0])
        own = {name: value for value, _, name in items if value.startswith('"')}
        is_staged = "*" in self.layers[0]
        own |= {
            v: v for x, v in values.items() if v.startswith("CAST(NULL ") or (is_staged and v == x)
        }
        return {name: own[value] for name, value in values.items() if value in own}


@dataclass(frozen=True)
class Piece:
    """With neither `staged` nor `in_place`, the file gives no rows."""

    staged: bool = False
    in_place: Recipe | None = None
    cells: tuple[Cells, ...] = ()  # in the order of the wrapper's attributes
    types: tuple[str, ...] = ()  # of the columns that are read from its Parquet file
    problems: tuple[Problem, ...] = ()
    predicates: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    forms: Found = field(default_factory=dict)
    size: tuple[int, int] | None = None  # the rows and bytes of a file that Spark has typed
    rows: Any = field(default=None, compare=False)  # an Arrow table, in the place of a staged file

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Piece":
        def kind(fields: dict[str, Any] | None) -> LiteralKind | None:
            if fields is None:
                return None
            return Lexical(**fields) if "tag" in fields else Native(**fields)

        def problem(fields: dict[str, Any]) -> Problem:
            lists = (name for name, each in fields.items() if isinstance(each, list))
            fields.update({name: tuple(fields[name]) for name in lists})
            return Problem(**fields)

        recipe = data["in_place"]
        return cls(
            data["staged"],
            recipe and Recipe(tuple(map(tuple, recipe["layers"])), recipe["where"]),
            tuple(Cells(kind(c["kind"]), tuple(c["sql"]), c["nullable"]) for c in data["cells"]),
            tuple(data["types"]),
            tuple(map(problem, data["problems"])),
            data["predicates"],
            tuple(data["classes"]),
            data["forms"],
        )


def assemble(
    attributes: list[Attribute],
    pieces: list[tuple[str, Piece]],
    version: str,
    numbered: bool = False,
    read: Callable[[list[str]], str] = read_parquet,
) -> Table:
    """`pieces` are those with rows, each with the file to `read`.

    If they are `numbered`, their rows have numbers that no other piece's have.
    """
    columns = {}
    for i, attribute in enumerate(attributes):
        cells = [piece.cells[i] for _, piece in pieces]
        kinds = [each.kind for each in cells if each.kind] or [
            Lexical(attribute.datatype or TEXT.tag)
        ]
        kind = reduce(widen_literals, kinds)
        names = tuple(
            f"a{i}{suffix}" for suffix, _ in zip(("", "_2"), sql_types(kind), strict=False)
        )
        columns[attribute] = Column(names, kind, any(each.nullable for each in cells))
    # The engine gives all files of one list the types of the first, so that only like ones share.
    alike: dict[tuple[Recipe, tuple[str, ...], tuple[str, ...]], list[str]] = defaultdict(list)
    for path, piece in pieces:
        values = (
            value
            for each, column in zip(piece.cells, columns.values(), strict=True)
            for value in conform(
                Term({each.kind: each.sql} if each.kind else {}), [column.kind]
            ).columns()
        )
        alike[piece.in_place or Recipe(), tuple(values), piece.types].append(path)
    selects, files, before = [], [], 0
    all_names = [name for column in columns.values() for name in column.names]
    for (recipe, selected, _), paths in alike.items():
        named = dict(zip(all_names, selected, strict=True))
        items = [value if value == name else f"{value} AS {name}" for name, value in named.items()]
        row = f"{ROW_COLUMN} + {before * ROWS_PER_FILE} AS {ROW_COLUMN}" if before else ROW_COLUMN
        selects.append(recipe.select([*items, row], read(paths)))
        files.append(Files(read(_typical_first(paths)), recipe.direct(named)))
        before += 0 if numbered else len(paths)
    table = Table(Selection(f"({' UNION ALL '.join(selects)})", tuple(files)), version, columns)
    if not (sizes := [piece.size for _, piece in pieces if piece.size]):
        return table
    home: Home = "cluster" if any(path.startswith("s3://") for path, _ in pieces) else "shared"
    rows, size = map(sum, zip(*sizes, strict=True))
    return replace(table, home=home, rows=rows, bytes=size)


def _typical_first(paths: list[str]) -> list[str]:
    """The engine plans joins as if every file had as many rows as the first."""
    try:
        sizes = [os.path.getsize(path) for path in paths]
    except OSError:  # reading it will tell
        return paths
    mean = sum(sizes) / len(sizes)
    misses = [max(size / mean, mean / size) if size else math.inf for size in sizes]
    first = 0 if misses[0] <= _MOST_MISJUDGED else misses.index(min(misses))
    return [paths[first], *paths[:first], *paths[first + 1 :]]


def assemble_quads(pieces: list[tuple[str, Piece]], version: str) -> Table:
    predicates: dict[str, frozenset[str]] = {}
    for _, piece in pieces:
        for name, tags in piece.predicates.items():
            predicates[name] = predicates.get(name, frozenset()) | frozenset(tags)
    classes = frozenset(name for _, piece in pieces for name in piece.classes)
    return Table(read_parquet([path for path, _ in pieces]), version, {}, predicates, classes)
