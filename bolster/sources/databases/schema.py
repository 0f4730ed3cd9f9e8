"""What a database declares."""

from dataclasses import dataclass
from typing import Literal

from bolster.sources.parse import NESTED
from bolster.vocabulary import (
    BOOLEAN,
    DATE,
    DATE_TIME,
    DECIMAL,
    DOUBLE,
    FLOAT,
    INTEGER,
    STRING,
    TIME,
    XSD,
)

# Types that behave alike. An `instant` has a zone. `loose` text ignores padding or spelling when
# it is compared. `other` types are read as their text. An `unknown` column of SQLite declares none.
Family = Literal[
    "integer", "decimal", "double", "float", "boolean", "date", "timestamp", "instant", "time",
    "text", "loose", "uuid", "other", "binary", "nested", "unknown",
]  # fmt: skip
DATATYPES: dict[Family, str] = {
    "integer": INTEGER,
    "decimal": DECIMAL,
    "double": DOUBLE,
    "float": FLOAT,
    "boolean": BOOLEAN,
    "date": DATE,
    "timestamp": DATE_TIME,
    "instant": DATE_TIME,
    "time": TIME,
    "text": STRING,
    "loose": STRING,
    "uuid": STRING,
    "other": STRING,
    "binary": XSD + "hexBinary",
    "nested": NESTED,
}


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str  # as the database names it
    family: Family
    nullable: bool = True
    collation: str | None = None
    scale: int | None = None  # of a decimal, if every value is padded to it

    @property
    def datatype(self) -> str | None:
        """Of its values, where no range asks for another."""
        return DATATYPES.get(self.family)


@dataclass(frozen=True, slots=True)
class ForeignKey:
    columns: tuple[str, ...]
    schema: str
    table: str
    referenced: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Relation:
    """A table, a view, or the result of a query, which has no name and no keys."""

    sql: str  # may follow FROM
    columns: tuple[Column, ...]
    schema: str = ""
    name: str = ""
    written: str = ""  # as read.table would name it
    is_view: bool = False
    primary_key: tuple[str, ...] = ()
    unique_keys: tuple[tuple[str, ...], ...] = ()  # the primary key too
    foreign_keys: tuple[ForeignKey, ...] = ()
