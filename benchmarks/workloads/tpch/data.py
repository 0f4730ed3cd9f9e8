"""The data in its three variants, as a Bolster project and as SQL views of the same files.

plain     tpchgen-cli's Parquet files, one for each table.
versions  Each big table in thirds. The second renames a column; the third also adds one.
repeated  Each big table has a late file that repeats 0.1% of its keys: half of these rows are
          copies, and half have a corrected amount. Both amounts are then values of the node.
"""

import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import duckdb
import yaml

from benchmarks.workloads.tpch.tables import AMOUNTS, PRIMARY_KEYS, TABLES, VIEWS

VARIANTS = ("plain", "versions", "repeated")
ONTOLOGY = Path(__file__).with_name("ontology.ttl")
_VERSIONS = (1, 2, 3)


def generate(folder: Path, scale: float) -> Path:
    """Writes TABLE.parquet for each table."""
    tool = shutil.which("tpchgen-cli") or Path(sys.executable).with_name("tpchgen-cli")
    command = [tool, "parquet", "-s", str(scale), f"--output-dir={folder}"]
    subprocess.run(command, check=True, capture_output=True)
    return folder


def derive(plain: Path, folder: Path, variant: str) -> Path:
    """The folder of a variant's data, made from the plain data."""
    if variant == "plain":
        return plain
    folder.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as engine:
        for table in TABLES:
            source = plain / f"{table}.parquet"
            if variant == "repeated" or table not in AMOUNTS:
                shutil.copyfile(source, folder / source.name)
            if table in AMOUNTS:
                files = (
                    _late(table, source)
                    if variant == "repeated"
                    else _thirds(engine, table, source)
                )
                for name, rows in files.items():
                    engine.sql(rows).write_parquet(str(folder / f"{name}.parquet"))
    return folder


def _amount(table: str, version: int) -> str:
    return AMOUNTS[table] if version == 1 else "amount"


def _thirds(engine: duckdb.DuckDBPyConnection, table: str, source: Path) -> dict[str, str]:
    [(size,)] = engine.sql(f"SELECT count(*) FROM '{source}'").fetchall()
    return {
        f"{table}_v{v}": f"""
            SELECT * EXCLUDE (file_row_number) RENAME ({AMOUNTS[table]} AS {_amount(table, v)})
              {", 'web' AS channel" if v == 3 else ""}
            FROM read_parquet('{source}', file_row_number = true)
            WHERE file_row_number * 3 // {size} = {v - 1}"""
        for v in _VERSIONS
    }


def _draw(table: str) -> str:
    """0 for the keys whose rows are copied, and 1 for those that are corrected."""
    return f"({' * 7 + '.join(PRIMARY_KEYS[table])}) % 1999"


def _late(table: str, source: Path) -> dict[str, str]:
    amount, draw = AMOUNTS[table], _draw(table)
    corrected = f"CAST({amount} + {draw} AS DECIMAL(15, 2)) AS {amount}"
    return {f"{table}.late": f"SELECT * REPLACE ({corrected}) FROM '{source}' WHERE {draw} < 2"}


def make_project(root: Path, data: Path, variant: str = "plain") -> Path:
    """Writes a Bolster project that reads the variant's folder `data` in place."""
    for name in ("ontology", "wrappers"):
        (root / name).mkdir(parents=True, exist_ok=True)
    shutil.copy(ONTOLOGY, root / "ontology/tpch.ttl")
    for table in TABLES:
        for name, wrapper in _wrappers(table, data.resolve(), variant).items():
            (root / f"wrappers/{name}.yaml").write_text(yaml.safe_dump(wrapper, sort_keys=False))
    return root


def _wrappers(table: str, data: Path, variant: str) -> dict[str, dict[str, object]]:
    def wrapper(files: str, view: str) -> dict[str, object]:
        read = {"path": f"{data}/{files}", "format": "parquet"}
        return {"source": table, "read": read, "view": view}

    view = textwrap.dedent(VIEWS[table]).strip()
    if variant == "plain" or table not in AMOUNTS:
        return {table: wrapper(f"{table}.parquet", view)}
    if variant == "repeated":
        return {table: wrapper(f"{table}.*parquet", view)}
    return {
        f"{table}_v{v}": wrapper(
            f"{table}_v{v}.parquet", view.replace(AMOUNTS[table], _amount(table, v))
        )
        for v in _VERSIONS
    }


def sql_views(data: Path, variant: str = "plain") -> list[str]:
    """The statements that make the views which the hand-written SQL reads.

    Their author knows what Bolster has to find out: that versions share no key, and which rows
    are repeats. So the SQL removes no duplicates. TABLE has a row for each key, and TABLE_all,
    for queries that read the amount, has one for each key and amount.
    """
    views = {table: f"FROM '{data}/{table}.parquet'" for table in TABLES}
    for table, amount in AMOUNTS.items():
        if variant == "versions":
            views[table] = " UNION ALL ".join(
                f"SELECT * {'EXCLUDE (channel)' if v == 3 else ''} "
                f"RENAME ({_amount(table, v)} AS {amount}) FROM '{data}/{table}_v{v}.parquet'"
                for v in _VERSIONS
            )
        elif variant == "repeated":
            views[f"{table}_all"] = (
                f"FROM {table} UNION ALL "
                f"FROM '{data}/{table}.late.parquet' WHERE {_draw(table)} = 1"
            )
    return [f"CREATE OR REPLACE VIEW {name} AS {rows}" for name, rows in views.items()]
