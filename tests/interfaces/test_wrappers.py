"""Registering and deleting wrappers over HTTP, and editing them under a running server."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.interfaces.shop import NAMES, ask, client, column, make_shop, problem, wrapper
from tests.support import serving, write

SECRET = "id,name\n9,hunter2\n"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    base = tmp_path_factory.mktemp("wrappers")
    root = make_shop(base / "shop [1]")  # the brackets are no pattern
    write(
        base,
        {"outside/s.csv": SECRET, "shop [1]-twin/s.csv": SECRET, "lent/l.csv": "id,name\n4,figs\n"},
    )
    settings = '[sandbox]\npaths = ["../lent"]\nvariables = ["LENT"]'
    write(root, {"bolster.toml": settings, ".git/s.csv": SECRET, "wrappers/.s.csv": SECRET})
    (root / "wrappers/link.csv").symlink_to(base / "outside/s.csv")
    (root / "wrappers/linked").symlink_to(base / "outside")
    with serving(root, {"LENT": str(base / "lent"), "OTHER": str(root / "wrappers")}) as server:
        yield server


@pytest.fixture
def server(running):
    """With only the wrapper `items`."""
    for path in (running.root / "wrappers").glob("*.yaml"):
        path.unlink()
    write(running.root, {"wrappers/items.yaml": wrapper("items.csv")})
    release(running)
    return running


def put(server, name, text):
    url = f"{server.url}/api/wrappers/{name}"
    return client.put(url, content=text, headers=server.authorization)


def delete(server, name):
    return client.delete(f"{server.url}/api/wrappers/{name}", headers=server.authorization)


def release(server):
    return client.get(server.url + "/api/status").json()["release"]


def traces(server, name):
    """The wrapper's files, its cache, and its graphs in the catalogue but for the history."""
    query = f"""SELECT DISTINCT ?g {{ GRAPH ?g {{ ?s ?p ?o }} FILTER(?g != bol:releases &&
        REGEX(CONCAT(STR(?g), " ", STR(?s), " ", STR(?o)), "bolster:[a-z]+:{name}\\\\b")) }}"""
    graphs = column(ask(server, query, path="/catalog/sparql"))
    paths = [
        *server.root.glob(f"wrappers/{name}.y*ml"),
        *server.root.glob(f".bolster/staged/{name}"),
    ]
    return sorted(graphs) + [path.name for path in paths]


def test_put_get_and_delete(server):
    first, text = release(server), "# A comment stays.\n" + wrapper("more.csv")
    url = server.url + "/api/wrappers/more"
    assert problem(client.put(url, content=text), 401)

    created = put(server, "more", text)
    assert (created.status_code, created.json()["release"]) == (201, first + 1)
    assert (server.root / "wrappers/more.yaml").read_text() == text
    assert client.get(url, headers={"Accept": "application/yaml"}).text == text
    assert client.get(url).json() == yaml.safe_load(text)
    listed = client.get(server.url + "/api/wrappers").json()
    assert [each["name"] for each in listed] == ["items", "more"]
    assert column(ask(server, NAMES)) == ["apple", "bread", "cheese"]
    assert {"urn:bolster:sources", "urn:bolster:mapping:more", "more"} <= set(
        traces(server, "more")
    )

    again = put(server, "more", text)
    assert (again.status_code, again.json()["release"]) == (200, first + 1)

    assert problem(client.delete(url), 401)
    assert delete(server, "more").json()["release"] == first + 2
    assert column(ask(server, NAMES)) == ["apple", "bread"]
    assert traces(server, "more") == []
    assert problem(client.get(url), 404) and problem(delete(server, "more"), 404)


def test_json_is_stored_as_yaml_and_comes_back_the_same(server):
    declared = {
        "read": {"path": "more.csv", "null_values": ["NO", "null", "007"]},
        "columns": {"name": {"values": {"cheese": "käse: #1", "x": None}, "optional": True}},
        "view": "?i a :Item ;\n  :id ?id ; :name ?name .\n",
    }
    assert put(server, "more", json.dumps(declared)).status_code == 201
    assert yaml.safe_load((server.root / "wrappers/more.yaml").read_text()) == declared
    assert client.get(server.url + "/api/wrappers/more").json() == declared
    assert column(ask(server, NAMES)) == ["apple", "bread", "käse: #1"]


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("", "missing"),
        ("read: [", "YAML"),
        ("[1]", "no keys"),
        (b"\xff", "UTF-8"),
        (wrapper("more.csv").replace("view", "veiw"), "'view'"),
        (wrapper("more.csv", "nmae"), ":name"),
        (wrapper("more.csv", "stock"), "stock"),
        (wrapper("absent.csv"), "absent.csv"),
        (wrapper("more.csv") + "graph: 'http://[x'", "http://[x"),
        (wrapper("more.csv") + 'source: "\\ud800"', "character"),
        (wrapper("more.csv") + "attributes: {name: \"read_text('x')\"}", "read_text"),
    ],
)
def test_nothing_is_half_registered(server, text, word):
    before = release(server)
    for name in ("bad", "items"):
        assert word in problem(put(server, name, text), 400)["detail"]
    assert traces(server, "bad") == []
    assert (server.root / "wrappers/items.yaml").read_text() == wrapper("items.csv")
    assert release(server) == before
    assert column(ask(server, NAMES)) == ["apple", "bread"]


@pytest.mark.parametrize(
    "name", ["%2E%2E", ".hidden", "a%20b", "a%00", "a%5Cb", "x" * 121, "語" * 120]
)
def test_bad_names(server, name):
    assert "cannot name" in problem(put(server, name, wrapper("more.csv")), 400)["detail"]


@pytest.mark.parametrize(
    "path",
    [
        "../../outside/s.csv",
        "../../outside/absent.csv",
        "{base}/outside/s.csv",
        "{base}/outside/*.csv",
        "../../shop [1]-twin/s.csv",
        "*/../../../outside/s.csv",
        "link.csv",
        "l*.csv",
        "linked/s.csv",
        "linked/../outside/s.csv",
        "*/s.csv",
        "../.bolster/token",
        "../.b*/token",
        "../.git/s.csv",
        ".s.csv",
        "${OTHER}/more.csv",
        "${LENT}/../outside/s.csv",
    ],
)
def test_the_sandbox(server, path):
    read = {"path": path.replace("{base}", str(server.root.parent)), "format": "csv"}
    response = put(server, "spy", json.dumps({"read": read, "view": "?i :id ?id ; :name ?name"}))
    assert "hunter2" not in problem(response, 403)["detail"]
    assert not (server.root / "wrappers/spy.yaml").exists()


@pytest.mark.parametrize("path", ["../../lent/*.csv", "${LENT}/l.csv"])
def test_settings_widen_the_sandbox_and_variables_stay_unexpanded(server, path):
    assert put(server, "lent", wrapper(path)).status_code == 201
    assert column(ask(server, NAMES)) == ["apple", "bread", "figs"]
    shown = [
        client.get(server.url + "/api/wrappers"),
        client.get(server.url + "/api/explain", params={"query": NAMES}),
        ask(server, "SELECT * { ?s ?p ?o }", path="/catalog/sparql"),
        put(server, "lent", wrapper(path, "stock")),
    ]
    assert not any(str(server.root.parent / "lent") in response.text for response in shown)


def test_concurrent_changes_are_a_release_each(server):
    first = release(server)

    def change(i):
        number = put(server, f"copy{i}", wrapper("more.csv")).json()["release"]
        assert column(ask(server, NAMES)) == ["apple", "bread", "cheese"]
        return number

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(change, range(6))) == list(range(first + 1, first + 7))


def test_edits_to_several_files_are_one_release(server):
    first = release(server)
    (server.root / "wrappers/items.yaml").unlink()
    write(server.root, {"wrappers/more.yaml": wrapper("more.csv")})
    response = ask(server, NAMES)
    assert (column(response), int(response.headers["Bolster-Release"])) == (["cheese"], first + 1)
    changed = (
        f"SELECT ?path {{ [] bol:number {first + 1} ; bol:change/bol:path ?path }} ORDER BY ?path"
    )
    paths = column(ask(server, changed, path="/catalog/sparql"))
    assert paths == ["wrappers/items.yaml", "wrappers/more.yaml"]
    (server.root / "wrappers/more.yaml").touch()
    assert release(server) == first + 1


def test_an_invalid_edit_leaves_the_last_good_release_serving(shop):
    def still_serving(server):
        response = ask(server, NAMES)
        assert (column(response), response.headers["Bolster-Release"]) == (["apple", "bread"], "1")
        return json.loads(response.headers["Bolster-Warning"])

    with serving(shop) as server:
        token = server.authorization
        write(shop, {"wrappers/items.yaml": wrapper("more.csv") + "graph: 'http://[x'"})
        assert "http://[x" in still_serving(server)
        write(shop, {"wrappers/items.yaml": wrapper("more.csv", "nmae")})
        assert "wrappers/items.yaml, line 4" in still_serving(server)
        assert "wrappers/items.yaml, line 4" in (shop / "server.log").read_text()
    with serving(shop) as server:
        assert server.authorization == token
        assert (shop / ".bolster/token").stat().st_mode & 0o077 == 0
        assert "Release 1 is still in use" in still_serving(server)
        assert put(server, "items", wrapper("more.csv")).json()["release"] == 2
        response = ask(server, NAMES)
        assert column(response) == ["cheese"] and "Bolster-Warning" not in response.headers


def test_a_wrapper_that_skips_says_so_in_every_answer(server):
    text = wrapper("odd.csv") + "on_bad_value: skip\n"
    write(server.root, {"wrappers/odd.csv": "id,name\n5,grapes\nsix,honey\n"})
    assert "six" in put(server, "odd", text).json()["problems"][0]
    response = ask(server, NAMES)
    assert column(response) == ["apple", "bread", "grapes"]
    assert "six" in json.loads(response.headers["Bolster-Partial"])[0]
