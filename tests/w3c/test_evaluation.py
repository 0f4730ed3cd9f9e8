"""Each data file is a wrapper whose graph is named by the file's IRI."""

import csv
import io
import json
import re

import pyoxigraph as ox
import pytest

import bolster
from bolster.algebra.nodes import Dataset
from tests.compare import as_written, by_value, canonical
from tests.support import needs_shared, write
from tests.w3c.manifests import (
    SUITE,
    Document,
    as_solutions,
    cases,
    expected_result,
    read_solutions,
)

pytestmark = needs_shared(SUITE)
EVALUATION = [
    case
    for manifest in ("sparql10/manifest-evaluation.ttl", "sparql11/manifest-sparql11-query.ttl")
    for case in cases(manifest)
    if case.type == "QueryEvaluationTest"
]
RESULT_FORMATS = cases("sparql11/manifest-sparql11-results.ttl")
RDFS = [
    case
    for case in cases("sparql11/entailment/manifest.ttl")
    for regimes in [case.document.one(case.action, "sd:entailmentRegime")]
    for each in ([regimes] if isinstance(regimes, ox.NamedNode) else case.document.items(regimes))
    if each.value.endswith("/RDFS")
]
OUTSIDE_THE_CONTRACT = {
    f"sparql11/entailment/{name}": "it asks for inferred axioms, and only instances are inferred"
    for name in ("paper-sparqldl-Q1-rdfs", "rdfs05", "rdfs11", "sparqldl-02", "sparqldl-03")
}


def parameters(chosen, failing):
    def marks(case):
        return (
            [pytest.mark.xfail(reason=failing[case.id], strict=True)] if case.id in failing else []
        )

    return [pytest.param(case, id=case.id, marks=marks(case)) for case in chosen]


def project_over(root, paths, ontology="", settings=""):
    wrappers = {
        f"wrappers/w{i}.yaml": json.dumps({"read": {"path": str(path)}, "graph": path.as_uri()})
        for i, path in enumerate(paths)
    }
    files = {"ontology/main.ttl": ontology.encode(), "bolster.toml": settings, **wrappers}
    return bolster.open(write(root, files))


def projects_in(root, settings=""):
    """One project for each folder of the suite; each query then names its own graphs."""
    projects = {}

    def find(case):
        folder = case.result.parent
        if folder not in projects:
            siblings = [
                each for each in (*EVALUATION, *RESULT_FORMATS) if each.result.parent == folder
            ]
            paths = {
                path
                for each in siblings
                for name in ("qt:data", "qt:graphData")
                for path in each.files(name)
            }
            paths |= {folder / name for each in siblings for name in from_clauses(each)}
            projects[folder] = project_over(root / str(len(projects)), sorted(paths), "", settings)
        return projects[folder]

    return find


@pytest.fixture(scope="module")
def project_for(tmp_path_factory):
    return projects_in(tmp_path_factory.mktemp("w3c"))


def from_clauses(case):
    return re.findall(r"(?i)FROM\s+(?:NAMED\s+)?<([^>:]*)>", case.query)


def ask(project, case, format, optimize=True):
    graphs = (
        tuple(path.as_uri() for path in case.files(name)) for name in ("qt:data", "qt:graphData")
    )
    dataset = None if from_clauses(case) else Dataset(*graphs)
    answer = project.answer(case.query, format, dataset=dataset, optimize=optimize)
    with answer.body:
        return answer.body.read(), answer.format.name


def check(project, case, format, optimize):
    data, name = ask(project, case, format, optimize)
    if name == "jsonld":
        actual = as_solutions(quad.triple for quad in ox.parse(data, ox.RdfFormat.JSON_LD))
    else:
        actual = read_solutions(data, ox.QueryResultsFormat.from_extension(name))
    expected = expected_result(case.result)
    if isinstance(expected, bool):
        assert actual is expected
        return
    if case.document.one(case.node, "mf:resultCardinality"):  # REDUCED may drop any duplicates
        actual, expected = (
            [dict(s) for s in {frozenset(s.items()) for s in x}] for x in (actual, expected)
        )
    ordered = name != "jsonld" and re.search(r"(?is)ORDER\s+BY[^}]*$", case.query) is not None
    # A computed number has no one spelling. All other terms must be just as the data has them.
    key = by_value if re.search(r"(?i)\sAS\s+[?$]", case.query) or name == "tsv" else as_written
    assert canonical(actual, key, ordered) == canonical(expected, key, ordered)


def test_the_whole_suite_is_found():
    assert (len(EVALUATION), len(RESULT_FORMATS)) == (508, 10)


BOTH_WAYS = pytest.mark.parametrize(
    "optimize", [True, pytest.param(False, marks=pytest.mark.slow)], ids=["optimized", "plain"]
)


@BOTH_WAYS
@pytest.mark.parametrize("case", parameters(EVALUATION, {}))
def test_evaluation(project_for, case, optimize):
    check(project_for(case), case, "json", optimize)


@pytest.mark.parametrize("case", parameters(RESULT_FORMATS, {}))
def test_result_format(project_for, case):
    if case.type != "CSVResultFormatTest":
        check(project_for(case), case, {".srj": "json", ".tsv": "tsv"}[case.result.suffix], True)
        return

    def cells(data):
        return list(csv.reader(io.StringIO(re.sub(r"_:\w+", "_:b", data.decode()))))

    assert cells(ask(project_for(case), case, "csv")[0]) == cells(case.result.read_bytes())


@BOTH_WAYS
@pytest.mark.parametrize("case", parameters(RDFS, OUTSIDE_THE_CONTRACT))
def test_rdfs_entailment(tmp_path, case, optimize):
    """These files mix axioms and data, so that each serves as both."""
    paths = case.files("qt:data")
    ontology = "".join(f"{triple} .\n" for path in paths for triple in Document(path).triples)
    check(project_over(tmp_path, paths, ontology), case, "json", optimize)
