"""GTFS-Madrid-Bench. Bolster imports its RML and reads its CSV; Ontop gets its R2RML."""

import csv
import zipfile
from pathlib import Path

import duckdb

import bolster
from benchmarks import cache
from benchmarks.model import Data, Query, Table, fixed

# The archive and the folder of queries, for each data set.
_SETS = {"madrid": ("madrid-feed.zip", "original"), "generated": ("generated-scale-5.zip", "vig")}
_KEYS = {
    "agency": ("agency_id",),
    "calendar": ("service_id",),
    "calendar_dates": ("service_id", "date_text"),
    "feed_info": ("feed_publisher_name",),
    "routes": ("route_id",),
    "trips": ("trip_id",),
    "stops": ("stop_id",),
    "stop_times": ("trip_id", "stop_id", "arrival_time"),
    "frequencies": ("trip_id", "start_time"),
    "shapes": ("shape_id", "shape_pt_sequence"),
}
_REFERENCES = {
    "calendar_dates": {"calendar": ("service_id",)},
    "routes": {"agency": ("agency_id",)},
    "trips": {"routes": ("route_id",), "calendar": ("service_id",)},
    "stops": {"stops": ("parent_station",)},
    "stop_times": {"trips": ("trip_id",), "stops": ("stop_id",)},
    "frequencies": {"trips": ("trip_id",)},
}
_INDEXED = {
    "trips": ("shape_id", "service_id"),
    "stops": ("stop_lat", "location_type", "wheelchair_boarding", "parent_station"),
    "shapes": ("shape_pt_lat",),
}
# The columns to which the mapping gives a datatype. In CSV all others are text, so here too.
_TYPED = {
    "CAST({} AS INTEGER)": "stop_sequence headway_secs",
    "CAST({} AS DOUBLE)": "stop_lat stop_lon shape_pt_lat shape_pt_lon shape_dist_traveled",
    "{} = '1'": """exception_type exact_times
        monday tuesday wednesday thursday friday saturday sunday""",
    "CAST(strptime({}, ['%Y%m%d', '%Y-%m-%d']) AS DATE)": """date start_date end_date
        feed_start_date feed_end_date""",
}
# A relative IRI follows the mapping's base, as R2RML says. Ontop would fail on it.
_TYPED["if(contains({0}, ':'), '', 'http://example.com/ns#') || {0}"] = (
    "agency_url agency_fare_url route_url stop_url feed_publisher_url"
)
_CASTS = {column: cast for cast, columns in _TYPED.items() for column in columns.split()}


def data(folder: Path, which: str) -> Data:
    suite, name = cache.shared("data/gtfs"), f"gtfs-{which}"
    archive = suite / _SETS[which][0]
    (folder / name / "wrappers").mkdir(parents=True)
    bolster.open(folder / name).import_mapping(suite / "gtfs-csv.rml.ttl", data=archive)
    files = cache.cached(name, lambda out: _unpack(archive, out))

    def mapping() -> str:
        text = (suite / "gtfs-rdb.r2rml.ttl").read_text().replace("{date}", "{date_text}")
        for table in _KEYS:
            text = text.replace(f'"{table.upper()}"', f'"{table}"')
        return text

    tables = tuple(_table(files, table) for table in _KEYS)
    return Data(name, folder / name, tables=tables, mapping=mapping)


def queries(which: str) -> dict[str, Query]:
    folder = cache.shared(f"data/gtfs/queries/{_SETS[which][1]}")
    return {f"q{n}": fixed((folder / f"q{n}.rq").read_text()) for n in range(1, 19)}


def _unpack(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as feed:
        feed.extractall(folder)


def _rows(files: Path, table: str) -> str:
    path = files / f"{table.upper()}.csv"
    with path.open(encoding="utf-8-sig") as lines:
        names = next(csv.reader(lines))
    columns = [_CASTS.get(name, "{}").format(f'"{name}"') + f' AS "{name}"' for name in names]
    if table == "calendar_dates":  # an IRI holds the date as the file spells it
        columns.append('"date" AS date_text')
    if table == "shapes":  # the mapping reads a column that the files lack
        columns.append("CAST(NULL AS DOUBLE) AS shape_dist_traveled")
    return f"SELECT {', '.join(columns)} FROM read_csv('{path}', all_varchar = true)"


def _table(files: Path, name: str) -> Table:
    """With each of the standard's foreign keys that holds in this data."""

    def holds(parent: str, column: str) -> bool:
        known = f"SELECT {_KEYS[parent][0]} FROM ({_rows(files, parent)})"
        with duckdb.connect() as engine:
            orphans = f"FROM ({_rows(files, name)}) WHERE {column} NOT IN ({known}) LIMIT 1"
            return not engine.execute(orphans).fetchall()

    references = {to: own for to, own in _REFERENCES.get(name, {}).items() if holds(to, *own)}
    return Table(name, _rows(files, name), _KEYS[name], references, _INDEXED.get(name, ()))
