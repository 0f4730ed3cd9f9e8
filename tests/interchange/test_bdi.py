"""The scenarios of the Big Data Integration ontology."""

import pytest

from tests.interchange.graphs import empty_project
from tests.support import needs_shared, rows, shared, write

pytestmark = needs_shared("suites/bdi")
# Found by brute force, for each query in turn.
COVERS = {
    "Acyclic_AB-BC": [5],
    "Cyclic_AB-BA": [1],
    "Cyclic_AB-BC-CA": [1, 1, 1],
    "InfSyst_SUPERSEDE": [1, 1, 1],
    "SUPERSEDE_Specializations": [1, 2, 2],
}


def covers(project, **options):
    return [project.explain(name, **options)["covers"] for name in project.folder.saved_queries()]


@pytest.mark.parametrize("name", COVERS)
def test_covers(name, tmp_path):
    project = empty_project(tmp_path)
    project.import_mapping(shared(f"suites/bdi/{name}"))
    assert list(map(len, covers(project, optimize=False))) == COVERS[name]
    for file in (tmp_path / "data").iterdir():
        header = file.read_text()
        file.write_text(header + ",".join("1" * len(header.split(","))) + "\n")
    assert list(map(len, covers(project))) == COVERS[name]
    assert all(len(project.query(query)) for query in project.folder.saved_queries())


def test_a_slip_is_mended_and_told(tmp_path):
    project = empty_project(tmp_path)
    notes = project.import_mapping(shared("suites/bdi/Acyclic_AB-BC"))["notes"]
    assert sum("s:b is read from w" in note for note in notes) == 2
    expected = [[1, 2], [1, 3], [2, 4], [3, 4], [5]]  # as its description has them
    found = covers(project, optimize=False)[0]
    assert sorted(found) == [[f"Wrapper{n}" for n in cover] for cover in expected]


def test_data_is_found_by_the_wrappers_names(tmp_path):
    files = {
        "wrapper_1.csv": "VoDmonitorId,lagRatio\n12,0.75\n18,0.1\n",
        "wrapper_2.json": '[{"FGId": 77, "tweet": "slow"}]',
        "wrapper_3.csv": "TargetApp,MonitorId,FeedbackId\n1,12,77\n2,18,45\n",
    }
    project = empty_project(tmp_path / "project")
    data = write(tmp_path / "data", files)
    project.import_mapping(shared("suites/bdi/InfSyst_SUPERSEDE"), data=data)
    first, second, third = (rows(project.query(q)) for q in project.folder.saved_queries())
    assert [tuple(map(str, row)) for row in first] == [("1", "0.75", "slow")]
    assert sorted(second) == sorted(third)
    assert len(second) == 2
