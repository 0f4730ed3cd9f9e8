"""TPC-H, and the other questions that are asked of its data."""

import io
import re
import tomllib
from functools import cache as once
from functools import partial
from pathlib import Path
from random import Random
from string import Template

import bolster
from benchmarks import cache
from benchmarks.model import Case, Data, Query, Table, Unavailable, fixed
from benchmarks.systems.ours import copy_of
from benchmarks.workloads import tpch

# Besides the keys, the specification allows an index on a date.
_DATES = {"orders": ("o_orderdate",), "lineitem": ("l_shipdate", "l_receiptdate")}
_ORDERS = 1_500_000  # at scale 1


def data(folder: Path, scale: float, variant: str = "plain") -> Data:
    """Writes a project below `folder`."""
    name = f"tpch-{scale:g}"
    files = plain = cache.cached(name, lambda out: tpch.generate(out, scale))
    if variant != "plain":
        name += f"-{variant}"
        files = cache.cached(name, lambda out: tpch.derive(plain, out, variant))
    project = tpch.make_project(folder / name, files, variant)
    views = ";".join(tpch.sql_views(files, variant))
    if variant != "plain":
        return Data(name, project, views)
    tables = tuple(_table(each, cache.root() / name) for each in tpch.TABLES)
    return Data(name, project, views, tables, once(partial(_mapping, project)))


def queries(scale: float, variant: str = "plain") -> dict[str, Query]:
    def case(number: int, random: Random) -> Case:
        values = tpch.parameters(number, random, scale)
        return Case(tpch.sparql(number, values), tpch.sql(number, values, variant))

    return {f"q{number}": partial(case, number) for number in tpch.NUMBERS}


def from_folder(folder: Path) -> dict[str, Query]:
    """Each NAME.rq beside its NAME.sql. For `$x` in them, constants.toml has `NAME.x = [...]`."""
    listing = folder / "constants.toml"
    constants = tomllib.loads(listing.read_text()) if listing.exists() else {}

    def case(path: Path, random: Random) -> Case:
        values = {name: random.choice(all) for name, all in constants.get(path.stem, {}).items()}
        files = (path, path.with_suffix(".sql"))
        sparql, sql = (Template(file.read_text()).substitute(values) for file in files)
        return Case(tpch.PREFIXES + sparql, sql)

    if not (paths := sorted(folder.glob("*.rq"))):
        raise Unavailable(f"There are no queries in workloads/{folder.name}.")
    return {path.stem: partial(case, path) for path in paths}


def look_up(scale: float) -> Query:
    def case(random: Random) -> Case:
        number = random.randint(1, int(_ORDERS * scale))
        key = number // 8 * 32 + number % 8  # eight of every 32 keys are used
        return Case(
            f"""{tpch.PREFIXES}SELECT ?status ?price ?day {{ <http://example.org/tpch/order/{key}>
                :orderStatus ?status ; :totalPrice ?price ; :orderDate ?day }}""",
            f"SELECT o_orderstatus, o_totalprice, o_orderdate FROM orders WHERE o_orderkey = {key}",
        )

    return case


def many_rows(count: int) -> Query:
    """About `count` rows: there are as many lines as order keys, the unused ones included."""
    return fixed(
        f"""{tpch.PREFIXES}SELECT ?line ?price ?day ?mode {{ ?line :lineOrderKey ?key ;
            :extendedPrice ?price ; :shipDate ?day ; :shipMode ?mode FILTER(?key <= {count}) }}""",
        f"""SELECT 'http://example.org/tpch/line/' || l_orderkey || '/' || l_linenumber,
            l_extendedprice, l_shipdate, l_shipmode FROM lineitem WHERE l_orderkey <= {count}""",
    )


def _table(name: str, files: Path) -> Table:
    references = {parent: (own,) for table, own, parent in tpch.FOREIGN_KEYS if table == name}
    if name == "lineitem":
        references["partsupp"] = ("l_partkey", "l_suppkey")
    rows = f"FROM '{files}/{name}.parquet'"
    return Table(name, rows, tpch.PRIMARY_KEYS[name], references, _DATES.get(name, ()))


def _mapping(project: Path) -> str:
    """The views as R2RML, less what a foreign key repeats of its parent's class and key.

    Nobody would write those maps for Ontop, which would have to find them redundant.
    """
    import rdflib

    with copy_of(project) as copy:
        bolster.open(copy).export(text := io.BytesIO(), "r2rml")
    graph = rdflib.Graph().parse(text.getvalue(), format="turtle")
    rr = rdflib.Namespace("http://www.w3.org/ns/r2rml#")
    repeats = []
    for each, table in graph.subject_objects(rr.logicalTable / rr.tableName):
        template = next(graph.objects(each, rr.subjectMap / rr.template))
        if tuple(re.findall(r'{"?(\w+)"?}', template)) != tpch.PRIMARY_KEYS[table.strip('"')]:
            repeats.append(each)
    for each in repeats:
        graph -= graph.cbd(each)
    return graph.serialize(format="longturtle")
