"""The NPD benchmark: a large mapping and ontology over an empty PostgreSQL schema."""

import shutil
from functools import partial
from pathlib import Path

import bolster
from benchmarks import cache
from benchmarks.model import Case, Data, Query, renamed
from benchmarks.systems.postgresql import PostgreSQL

_MAPPING, _ONTOLOGY = "npd-v2-ql.r2rml", "npd-v2-ql.owl"


def data(folder: Path, server: PostgreSQL) -> Data:
    """Makes the schema in `server`, with its foreign keys."""
    suite, project = cache.shared("suites/npd"), folder / "npd"
    for script in ("npd-schema.psql", "npd-fkeys.psql"):
        server.run((suite / script).read_text())
    for part in ("ontology", "wrappers"):
        (project / part).mkdir(parents=True)
    shutil.copy(suite / _ONTOLOGY, project / "ontology")
    bolster.open(project).import_mapping(suite / _MAPPING, database=server.url)
    return Data("npd", project)


def files_for_ontop() -> dict[str, str]:
    suite = cache.shared("suites/npd")
    names = {"mapping.ttl": _MAPPING, "ontology.owl": _ONTOLOGY}
    return {name: (suite / file).read_text() for name, file in names.items()}


def queries() -> dict[str, Query]:
    files = sorted(cache.shared("suites/npd/queries").glob("*.rq"))
    return {f"q{int(file.stem)}": partial(renamed, Case(file.read_text())) for file in files}
