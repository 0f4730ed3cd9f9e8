"""The R2RML and RML test cases. Literals are compared by datatype and value."""

import pyoxigraph as ox
import pytest

from bolster.errors import InvalidInput, SourceError, Unsupported
from tests.interchange.graphs import bag, empty_project, exported, same
from tests.servers import psql
from tests.support import needs_shared, shared

pytestmark = pytest.mark.filterwarnings("ignore::bolster.errors.BolsterWarning")
KNOWN = {
    "RMLTC0027b-JSON": "It expects IRIs with spaces in them, which are bad values here",
}


def manifest(suite):
    """Each subject's properties, by their local names."""
    found = {}
    if folder := shared(f"suites/{suite}"):
        for triple in ox.parse(path=folder / "manifest.ttl"):
            name = triple.predicate.value.replace("#", "/").rpartition("/")[2]
            found.setdefault(triple.subject.value, {})[name] = triple.object.value
    return found


def cases(entries):
    named = sorted((e["identifier"], e) for e in entries.values() if "mappingDocument" in e)
    marks = {n: pytest.mark.xfail(reason=why, raises=SourceError) for n, why in KNOWN.items()}
    return [pytest.param(entry, id=name, marks=marks.get(name, ())) for name, entry in named]


R2RML, RML = manifest("r2rml"), manifest("rml-core")


def check(root, mapping, expected, **options):
    project = empty_project(root)

    def quads():
        project.import_mapping(mapping, **options)
        return bag(exported(project, "nq"))

    if expected is None:
        with pytest.raises((InvalidInput, SourceError)) as refusal:
            quads()
        assert not isinstance(refusal.value, Unsupported)  # that would not be the case's fault
    else:
        same(quads(), bag(expected.read_text()))


@needs_shared("suites/r2rml")
@needs_shared("suites/rml-core")
def test_every_case_is_found():
    assert (len(cases(R2RML)), len(cases(RML))) == (62, 76)


@needs_shared("suites/r2rml")
@pytest.mark.parametrize("case", cases(R2RML))
def test_r2rml(case, database, tmp_path):
    suite = shared("suites/r2rml")
    script = suite / "databases" / R2RML[case["database"]]["sqlScriptFile"]
    own = script.with_stem(script.stem + "-postgresql")
    url = database(
        script.stem, lambda url: psql(url, (own if own.exists() else script).read_text())
    )
    folder = suite / case["identifier"]
    expected = folder / case["output"] if case["hasExpectedOutput"] == "true" else None
    check(tmp_path, folder / case["mappingDocument"], expected, database=url)


@needs_shared("suites/rml-core")
@pytest.mark.parametrize("case", cases(RML))
def test_rml(case, tmp_path):
    folder = shared("suites/rml-core") / case["identifier"]
    expected = None if case["hasError"] == "true" else folder / "output.nq"
    check(tmp_path, folder / case["mappingDocument"], expected, base=case["defaultBaseIRI"])
