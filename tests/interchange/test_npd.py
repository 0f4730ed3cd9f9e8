"""The NPD benchmark: 1,177 triples maps and an OWL 2 QL ontology, on an empty schema."""

import shutil

import pytest

from tests.interchange.graphs import empty_project
from tests.servers import psql
from tests.support import needs_shared, shared

pytestmark = [needs_shared("suites/npd"), pytest.mark.slow]


@pytest.fixture(scope="module")
def npd(database, tmp_path_factory):
    suite, root = shared("suites/npd"), tmp_path_factory.mktemp("npd")
    url = database("npd", lambda url: psql(url, (suite / "npd-schema.psql").read_text()))
    project = empty_project(root)
    (root / "ontology").mkdir()
    shutil.copy(suite / "npd-v2-ql.owl", root / "ontology")
    assert project.import_mapping(suite / "npd-v2-ql.r2rml", database=url)["problems"] == []
    return project


@pytest.mark.parametrize("number", range(1, 32))
def test_queries_run(npd, number):
    text = shared(f"suites/npd/queries/{number:02}.rq").read_text()
    one_group = "GROUP BY" not in text.upper() and any(
        f in text.upper() for f in ("COUNT(", "AVG(")
    )
    assert len(npd.query(text)) == one_group
