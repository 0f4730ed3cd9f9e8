"""What the console asks of the server."""

import io
import re

import pytest

from bolster.server import console
from bolster.server.app import MAX_BODY, create_app
from bolster.server.guards import Guard
from bolster.settings import Server
from bolster.workspace.folder import Folder, initialize
from bolster.workspace.local import Workspace
from bolster.workspace.state import State
from tests import test_docs
from tests.support import PREFIXES, REPOSITORY, make_project, write

EX, XSD = "http://example.org/", "http://www.w3.org/2001/XMLSchema#"
THING = "http://www.w3.org/2002/07/owl#Thing"
TOKEN = {"Authorization": "Bearer secret"}
BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
STATIC = REPOSITORY / "bolster/server/static"
ONTOLOGY = """
    :Agent a owl:Class .
    :Person a owl:Class ; rdfs:subClassOf :Agent ; owl:hasKey (:id) ;
        bol:iriTemplate "http://example.org/person/{id}" ; rdfs:label "Mensch"@de, "Human"@en .
    :Pet a owl:Class .
    :id a owl:DatatypeProperty ; rdfs:range xsd:integer .
    :name a owl:DatatypeProperty ; rdfs:domain :Agent ; rdfs:range xsd:string .
    :age a owl:DatatypeProperty ; rdfs:range xsd:integer .
    :spare a owl:DatatypeProperty .
    :owns a owl:ObjectProperty .
"""
FILES = {
    "people.csv": "id,name\n1,Ann\n2,\n",
    "people.yaml": "read: {path: people.csv}\nview: '?p a :Person ; :id ?id ; :name ?name'",
    "pets.csv": "id,age\n" + "".join(f"1,{age}\n" for age in ["old", *range(30)]),
    "pets.yaml": """
        read: {path: pets.csv}
        view: '?p a :Person ; :id ?id ; :owns ?x . ?x a :Pet ; :age ?age'
    """,
    "facts.ttl": f"<{EX}a> <{EX}spare> 'x'@en .",
    "facts.yaml": "read: {path: facts.ttl}",
}
DRAFTS = {
    "wrappers/towns.yaml": "read: {path: ../towns.csv}\nview: '[] a :Town ; :zip ?zip'",
    "ontology/towns.ttl": PREFIXES
    + ":Town a owl:Class . :zip a owl:DatatypeProperty ; rdfs:range xsd:string .",
}


def client_of(root, **settings):
    workspace = Workspace(Folder(root), State(root), lambda *_: None)
    return create_app(workspace, Guard(Server(**settings), "secret")).test_client()


def make(root):
    return write(make_project(root, ONTOLOGY, FILES), {"towns.csv": "zip\n01067\n"})


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return make(tmp_path_factory.mktemp("console"))


@pytest.fixture(scope="module")
def client(root):
    return client_of(root)


def files_in(root):
    """The catalogue's own files come and go as it is opened."""
    found = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
    return {each for each in found if "catalog" not in each.parts and each.suffix != ".lock"}


def values(rows):
    return [[term and term["value"].removeprefix(EX) for term in row] for row in rows]


def short(places):
    return {" ".join(iri.removeprefix(EX) for iri in place) for place in places}


@pytest.mark.parametrize("accept", [None, "*/*", "application/json"])
def test_only_a_browser_gets_the_page(client, accept):
    assert client.get("/", headers={"Accept": accept} if accept else {}).json["name"] == "Bolster"
    page = client.get("/", headers=BROWSER)
    assert page.mimetype == "text/html" and "Accept" in page.vary
    assert page.headers["Content-Security-Policy"].startswith("default-src 'self';")


def test_off_loopback_only_the_consoles_own_files_need_no_token(root):
    client = client_of(root, host="0.0.0.0")
    assert client.get("/", headers=BROWSER).status_code == 200
    assert client.get("/console/main.js").mimetype == "text/javascript"
    assert client.get("/console/../console.py").status_code == 404
    for path in ("/api/ontology", "/api/sources", "/api/sources/pets", "/api/wrappers/pets/rows"):
        assert client.get(path, headers=BROWSER).status_code == 401


def test_the_consoles_scripts_parse_no_text_as_html_or_code():
    scripts = [each for each in STATIC.rglob("*.js") if "vendor" not in each.parts]
    sinks = r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|DOMParser|\beval\(|Function\("
    assert scripts and not [each for each in scripts if re.search(sinks, each.read_text())]


def test_properties_are_placed_by_their_domain_and_their_use(client):
    graph = client.get("/api/ontology").json
    features = {"Agent name", "Person name", "Person id", "Pet age", f"{THING} spare"}
    assert short(graph["features"]) == features
    assert short(graph["links"]) == {"Person owns Pet"}
    person = next(each for each in graph["concepts"] if each["iri"] == EX + "Person")
    assert person["parents"] == [EX + "Agent"] and person["key"] == [EX + "id"]
    assert person["label"] == "Human"


def test_a_wrapper_covers_what_its_view_states_or_implies(client):
    covered = {
        each["name"]: short([*zip(each["concepts"]), *each["features"], *each["links"]])
        for each in client.get("/api/ontology").json["wrappers"]
    }
    both = {"Agent", "Person", "Person id"}
    assert covered == {
        "people": {*both, "Person name", "Agent name"},
        "pets": {*both, "Pet", "Pet age", "Person owns Pet"},
        "facts": set(),
    }


def test_a_sample_has_the_rows_and_their_triples(client):
    found = client.get("/api/wrappers/people/rows").json
    assert found["columns"] == ["id", "name"]
    assert values(found["rows"]) == [["1", "Ann"], ["2", None]]
    assert found["rows"][0][0]["datatype"] == XSD + "integer"
    assert [each for each in values(found["triples"]) if each[2] != "Person"] == [
        ["person/1", "id", "1"],
        ["person/1", "name", "Ann"],
        ["person/2", "id", "2"],
    ]
    assert values(client.get("/api/wrappers/facts/rows").json["triples"]) == [["a", "spare", "x"]]


def test_a_sample_is_short_and_tells_of_bad_values(client):
    found = client.get("/api/wrappers/pets/rows").json
    assert len(found["rows"]) == 20
    (problem,) = found["problems"]
    assert "'old'" in problem


def test_sources(client):
    assert [each["name"] for each in client.get("/api/sources").json] == ["facts", "people", "pets"]
    client.post("/api/check", headers=TOKEN)
    people = client.get("/api/sources/people").json
    assert [each["text"] for each in people["versions"]] == [FILES["people.yaml"]]
    assert {each["name"]: each["filled"] for each in people["columns"]} == {"id": 1, "name": 0.5}
    for path in ("/api/sources/peple", "/api/wrappers/peple/rows"):
        assert client.get(path).json["remedy"] == "Did you mean 'people'?"


def test_a_preview_leaves_nothing_behind(client, root):
    release, before = client.get("/api/status").json["release"], files_in(root)
    found = client.post("/api/preview", json={"files": DRAFTS, "wrapper": "towns"}, headers=TOKEN)
    assert values(found.json["rows"]) == [["01067"]]
    assert files_in(root) == before
    assert client.get("/api/status").json["release"] == release


def test_a_preview_of_an_edit_does_not_change_answers(client):
    edited = {"wrappers/people.yaml": FILES["people.yaml"] + "\nattributes: {name: upper(name)}"}
    found = client.post("/api/preview", json={"files": edited, "wrapper": "people"}, headers=TOKEN)
    assert values(found.json["rows"])[0] == ["1", "ANN"]
    assert values(client.get("/api/wrappers/people/rows").json["rows"])[0] == ["1", "Ann"]


@pytest.mark.parametrize("route", ["/api/preview", "/api/drafts"])
@pytest.mark.parametrize(
    ("path", "text", "status", "words"),
    [
        ("wrappers/w.yaml", "read: {path: ../towns.csv}\nview: '[] :nam ?zip'", 400, "line 2"),
        ("wrappers/w.yaml", "read: {path: ../../a.csv}\nview: '[] :name ?a'", 403, "may not read"),
        ("wrappers/w.yaml", "read: {path: ../.bolster/a.csv}\nview: '[] :name ?a'", 403, "may not"),
        ("wrappers/w.yaml", "\ud800", 400, "Unicode"),
        ("bolster.toml", "", 400, "cannot be a draft's path"),
        ("wrappers/../w.yaml", "", 400, "cannot be a draft's path"),
        ("ontology/.w.ttl", "", 400, "cannot be a draft's path"),
    ],
)
def test_bad_drafts_are_refused(client, root, route, path, text, status, words):
    before = files_in(root)
    body = {"files": {path: text}} | ({"wrapper": "w"} if route == "/api/preview" else {})
    reply = client.post(route, json=body, headers=TOKEN)
    assert reply.status_code == status and words in reply.json["detail"]
    assert files_in(root) == before


def test_a_preview_joins_no_wrapper_outside_the_sandbox(tmp_path):
    """Its owner's view hides a column, which a draft's join must not reveal."""
    write(tmp_path, {"outside.csv": "id,secret\n1,s\n"})
    own = {"own.yaml": "read: {path: ../../outside.csv}\nview: '[] :age ?id'"}
    client = client_of(make_project(tmp_path / "project", ONTOLOGY, FILES | own))
    joining = """
        read: {path: people.csv}
        joins: {o: {wrapper: own, using: id}}
        attributes: {name: o.secret}
        view: '[] :name ?name'
    """
    body = {"files": {"wrappers/w.yaml": joining}, "wrapper": "w"}
    assert client.post("/api/preview", json=body, headers=TOKEN).status_code == 403


def test_drafts_are_registered_together_and_replace_nothing(tmp_path):
    client = client_of(make(tmp_path))
    first = client.get("/api/status").json["release"]
    done = client.post("/api/drafts", json={"files": DRAFTS}, headers=TOKEN)
    assert (done.status_code, done.json["release"]) == (201, first + 1)
    answer = client.get("/sparql?query=SELECT ?z { ?t :zip ?z }", headers={"Accept": "text/csv"})
    assert answer.text == "z\r\n01067\r\n"
    again = {"files": dict.fromkeys(DRAFTS, "")}
    assert "exists" in client.post("/api/drafts", json=again, headers=TOKEN).json["detail"]
    assert {path: (tmp_path / path).read_text() for path in DRAFTS} == DRAFTS


def test_an_upload_never_replaces_a_file(client, root):
    def put(content):
        return client.put("/api/uploads/größe.csv", data=content, headers=TOKEN)

    assert put(b"a\n1\n").json == {"path": "data/uploads/größe.csv", "created": True}
    assert put(b"a\n1\n").status_code == 200
    assert put(b"a\n2\n").status_code == 409
    assert client.put("/api/uploads/größe.csv/a.csv", data=b"", headers=TOKEN).status_code == 409
    assert [each.read_bytes() for each in (root / "data/uploads").iterdir()] == [b"a\n1\n"]


@pytest.mark.parametrize(
    "name",
    [
        *("../a.csv", "../../ontology/a.ttl", ".bolster/a.csv", ".a.csv", "a/b/c.csv", "a%5Cb.csv"),
        *("a.yaml", "bolster.toml", "a.py", "*.csv", "${A}.csv", "a%00.csv", "é" * 200 + ".csv"),
    ],
)
def test_an_upload_needs_a_plain_name_of_a_data_file(client, root, name):
    before = files_in(root)
    assert client.put(f"/api/uploads/{name}", data=b"a", headers=TOKEN).status_code == 400
    assert files_in(root) == before


@pytest.mark.parametrize("target", ["project/ontology", "project/.bolster", "elsewhere"])
def test_an_upload_follows_no_link_to_a_place_that_is_not_for_data(tmp_path, target):
    root = make(tmp_path / "project")
    client = client_of(root)
    (tmp_path / target).mkdir(exist_ok=True)
    (root / "data").mkdir()
    (root / "data/uploads").symlink_to(tmp_path / target)
    assert client.put("/api/uploads/a.ttl", data=b"", headers=TOKEN).status_code in (400, 403)
    assert not (tmp_path / target / "a.ttl").exists()


def test_an_upload_may_be_larger_than_other_bodies_up_to_its_own_limit(tmp_path):
    client = client_of(make(tmp_path))
    large = client.put("/api/uploads/a.csv", data=bytes(MAX_BODY + 1), headers=TOKEN)
    assert large.status_code == 201
    claimed = {"CONTENT_LENGTH": str(console.MAX_UPLOAD + 1)}
    refused = client.put(
        "/api/uploads/b.csv", input_stream=io.BytesIO(), environ_overrides=claimed, headers=TOKEN
    )
    assert refused.status_code == 413 and "256 MiB" in refused.json["detail"]
    assert [each.name for each in (tmp_path / "data/uploads").iterdir()] == ["a.csv"]


def test_a_query_is_saved_only_if_it_parses_and_replaced_only_on_request(client, root):
    def put(name, **body):
        return client.put(f"/api/queries/{name}", json=body, headers=TOKEN)

    assert put("q", text="ASK {\n?x }").json["line"] == 2
    assert put(".q", text="ASK {}").status_code == 400
    assert put("q", text="ASK {}").status_code == 201
    assert put("q", text="ASK { ?s ?p ?o }").status_code == 409
    assert (root / "queries/q.rq").read_text() == "ASK {}"
    assert put("q", text="ASK { ?s ?p ?o }", replace=True).status_code == 200
    assert (root / "queries/q.rq").read_text() == "ASK { ?s ?p ?o }"


@pytest.mark.parametrize(
    "call", ["PUT uploads/a.csv", "POST preview", "POST drafts", "PUT queries/a"]
)
def test_writes_need_the_token(client, call):
    method, path = call.split()
    assert client.open(f"/api/{path}", method=method).status_code == 401


@pytest.mark.slow
def test_the_manuals_commands(tmp_path):
    initialize(tmp_path, example=True)
    test_docs.test_commands_print_what_is_shown("docs/console.md", tmp_path)
