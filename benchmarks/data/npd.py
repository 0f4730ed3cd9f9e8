"""The NPD benchmark: a large mapping and ontology over an empty PostgreSQL schema."""

import os
import shutil
from functools import partial
from importlib.metadata import version
from pathlib import Path

import bolster
from benchmarks import cache
from benchmarks.model import Case, Data, Query, renamed
from benchmarks.systems.postgresql import PostgreSQL

_MAPPING, _ONTOLOGY = "npd-v2-ql.r2rml", "npd-v2-ql.owl"
_VARIABLE = "BENCHMARK_DATABASE"


def data(folder: Path, server: PostgreSQL) -> Data:
    """Makes the schema in `server`, with its foreign keys."""
    suite, project = cache.shared("suites/npd"), folder / "npd"
    for script in ("npd-schema.psql", "npd-fkeys.psql"):
        server.run((suite / script).read_text())
    os.environ[_VARIABLE] = server.url

    def imported(out: Path) -> None:
        for part in ("ontology", "wrappers"):
            (out / part).mkdir()
        shutil.copy(suite / _ONTOLOGY, out / "ontology")
        bolster.open(out).import_mapping(suite / _MAPPING, database=f"${{{_VARIABLE}}}")
        shutil.rmtree(out / ".bolster")

    shutil.copytree(cache.cached(f"npd-{version('bolster')}", imported), project)
    return Data("npd", project)


def files_for_ontop() -> dict[str, str]:
    suite = cache.shared("suites/npd")
    names = {"mapping.ttl": _MAPPING, "ontology.owl": _ONTOLOGY}
    return {name: (suite / file).read_text() for name, file in names.items()}


def queries() -> dict[str, Query]:
    files = sorted(cache.shared("suites/npd/queries").glob("*.rq"))
    return {f"q{int(file.stem)}": partial(renamed, Case(file.read_text())) for file in files}
