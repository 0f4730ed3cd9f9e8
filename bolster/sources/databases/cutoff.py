"""Where the first rows in some order end."""

from bolster.model.datatypes import NATIVE, canonical
from bolster.model.restriction import Compared, Restriction
from bolster.model.terms import Literal
from bolster.model.views import Attribute
from bolster.sources.databases.conditions import both, condition
from bolster.sources.databases.origin import Origin
from bolster.sources.databases.snapshot import Snapshot
from bolster.vocabulary import STRING


def cutoff(
    origin: Origin,
    restriction: Restriction,
    order: tuple[Attribute, bool],
    rows: int,
    snapshot: Snapshot,
) -> Literal | None:
    """About the value of the last of that many rows. None if the database cannot stop at it."""
    import pyarrow.parquet as pq

    (attribute, descending), connection = order, origin.connection
    plain = origin.plain(attribute)
    if plain is None or (plain.column.family == "text") != (plain.datatype == STRING):
        return None
    if plain.datatype not in (*NATIVE, STRING):
        return None
    name = f"t0.{connection.name(plain.column.name)}"
    key = connection.bytewise(name) if plain.datatype == STRING else name
    where = both([condition(restriction, origin, "t0"), f"{name} IS NOT NULL"])
    statement = (
        f"SELECT {connection.text(name)} AS last_one FROM {origin.relation.sql} AS t0 WHERE {where}"
        f" ORDER BY {key}{' DESC' * descending} LIMIT 1 OFFSET {rows - 1:d}"
    )
    path, found = snapshot.run([origin], statement)
    if not found:
        return None
    with pq.ParquetFile(str(path)) as file:
        text = file.read().column(0)[0].as_py()
    if plain.datatype != STRING:
        text = canonical(text.replace(" ", "T").removesuffix("+00"), plain.datatype)
    last = Literal(text or "", plain.datatype)
    is_pushed = text and condition(Compared(attribute, "<", frozenset({last})), origin, "t0")
    return last if is_pushed else None
