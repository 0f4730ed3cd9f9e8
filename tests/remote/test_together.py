"""PostgreSQL, a paged API, an Excel sheet and Parquet on S3, under one real server."""

import io
import json
import logging
import re
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import openpyxl
import pyoxigraph as ox
import pytest

from bolster.errors import InvalidInput
from tests.remote.mocks import (
    ACCESS_KEY,
    SECRET_KEY,
    Reply,
    declared,
    http_server,
    ids,
    over,
    things,
)
from tests.servers import PASSWORD, postgresql, psql
from tests.sources.projects import failure, parquet, project
from tests.support import PREFIXES, make_project, serving

TOKEN, KEY = "t0ken-of-the-api", "key/in+the=url"
SECRETS = (PASSWORD, TOKEN, KEY, quote(KEY, safe=""), SECRET_KEY)
CUSTOMERS = [(n, f"Zoë {n}", ["ES", "FR", "NO", None][n % 4]) for n in range(12)]
ORDERS = [(n, n * 5 % 13, f"{n % 7:03}", n % 4 + 1) for n in range(45)]
COUNTRIES = [("ES", "Spain"), ("NO", "Norway"), ("FR", "France"), ("IT", "Italy")]
PRODUCTS = [(f"{n:03}", None if n == 2 else n * 10 + 5) for n in range(6)]
ONTOLOGY = "".join(
    f':{name} a owl:Class ; owl:hasKey (:{key}) ; bol:iriTemplate "urn:{name}:{{{key}}}" .\n'
    for name, key in {"Customer": "cid", "Order": "oid", "Country": "iso", "Product": "sku"}.items()
) + "".join(
    [
        *(f":{each} a owl:ObjectProperty .\n" for each in ("by", "of", "in")),
        *(
            f":{each} a owl:DatatypeProperty ; rdfs:range xsd:{range} .\n"
            for range, names in (("integer", "cid oid units price"), ("string", "iso sku name"))
            for each in names.split()
        ),
    ]
)
WRAPPERS = {
    "customers.yaml": """
        read: {database: "${PG_URL}", table: customers}
        view: ?c a :Customer ; :cid ?cid ; :name ?name ; :in ?k . ?k a :Country ; :iso ?iso .
    """,
    "orders.yaml": """
        read:
          url: ${API}/orders?api_key=${KEY}
          headers: {Authorization: "Bearer ${TOKEN}"}
          records: data
          paginate: {next: next}
          retries: 0
        view: |
          ?o a :Order ; :oid ?oid ; :units ?units ; :by ?c ; :of ?p ; :name ?_file .
          ?c a :Customer ; :cid ?cid . ?p a :Product ; :sku ?sku .
    """,
    "countries.yaml": """
        read: {path: countries.xlsx, sheet: Countries}
        view: ?k a :Country ; :iso ?iso ; :name ?name .
    """,
    "products.yaml": """
        read:
          url: s3://shop/products/*.parquet
          s3: {endpoint: "${STORE}", access_key: "${STORE_ID}", secret_key: "${STORE_SECRET}"}
        view: ?p a :Product ; :sku ?sku ; :price ?price .
    """,
}
QUERY = """
    PREFIX : <http://example.org/>
    SELECT ?o ?customer ?country ?sku (?units * ?price AS ?cost) {
      ?o :units ?units ; :by ?c ; :of ?p . ?c :name ?customer ; :in/:name ?country .
      ?p :sku ?sku . OPTIONAL { ?p :price ?price }
    } ORDER BY ?o"""


def graph():
    lines = [f'<urn:Country:{iso}> :name "{name}" .' for iso, name in COUNTRIES]
    for cid, name, iso in CUSTOMERS:
        lines.append(f'<urn:Customer:{cid}> :name "{name}" .')
        lines += [f"<urn:Customer:{cid}> :in <urn:Country:{iso}> ."] if iso else []
    for oid, cid, sku, units in ORDERS:
        links = f":by <urn:Customer:{cid}> ; :of <urn:Product:{sku}>"
        lines.append(
            f'<urn:Order:{oid}> :units {units} ; {links} . <urn:Product:{sku}> :sku "{sku}" .'
        )
    lines += [f"<urn:Product:{sku}> :price {price} ." for sku, price in PRODUCTS if price]
    store = ox.Store()
    store.load(PREFIXES + "\n".join(lines), ox.RdfFormat.TURTLE)
    return store


def orders(request):
    if (request.headers["Authorization"], request.query["api_key"]) != (f"Bearer {TOKEN}", KEY):
        return Reply(status=401)
    at, names = int(request.query.get("at", 0)), ("oid", "cid", "sku", "units")
    link = f"/orders?api_key={quote(KEY, safe='')}&at={at + 10}" if at + 10 < len(ORDERS) else None
    return {"data": [dict(zip(names, o, strict=True)) for o in ORDERS[at : at + 10]], "next": link}


def workbook():
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Countries")
    for row in [("iso", "name"), *COUNTRIES]:
        sheet.append(row)
    book.save(out)
    return out.getvalue()


@pytest.fixture(scope="module")
def shop(tmp_path_factory, s3):
    endpoint, client = s3
    client.create_bucket(Bucket="shop")
    for n in (0, 3):
        skus, prices = zip(*PRODUCTS[n : n + 3], strict=True)
        body = parquet(sku=skus, price=prices)
        client.put_object(Bucket="shop", Key=f"products/{n}.parquet", Body=body)
    files = WRAPPERS | {"countries.xlsx": workbook()}
    root = make_project(tmp_path_factory.mktemp("shop"), ONTOLOGY, files)
    with postgresql() as url, http_server() as api:
        url += "/postgres"
        values = ", ".join(map(repr, CUSTOMERS)).replace("None", "NULL")
        psql(url, "CREATE TABLE customers(cid int PRIMARY KEY, name text, iso text)")
        psql(url, f"INSERT INTO customers VALUES {values}")
        api.routes["/orders"] = orders
        variables = {"PG_URL": url, "API": api.url, "KEY": KEY, "TOKEN": TOKEN, "STORE": endpoint}
        variables |= {"STORE_ID": ACCESS_KEY, "STORE_SECRET": SECRET_KEY}
        with serving(root, variables) as server, httpx.Client(base_url=server.url) as http:

            def get(path, query=QUERY, **more):
                return http.get(path, params={"query": query, **more})

            yield SimpleNamespace(get=get, root=root, api=api, url=url, s3=client)


def test_one_query_joins_all_four_and_equals_the_materialized_graph(shop):
    expected = json.loads(graph().query(QUERY).serialize(format=ox.QueryResultsFormat.JSON))
    costs = ["cost" in row for row in expected["results"]["bindings"]]
    assert len(costs) > 20 and set(costs) == {True, False}
    assert shop.get("/sparql").json() == expected
    used = shop.get("/api/explain").json()["wrappers"]
    assert used == ["countries", "customers", "orders", "products"]


def test_no_secret_shows_anywhere(shop):
    everything = "SELECT * { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }"
    replies = [
        shop.get("/sparql", everything),
        shop.get("/catalog/sparql", everything),
        shop.get("/api/explain"),
        shop.get("/api/wrappers"),
    ]
    assert [reply.status_code for reply in replies] == [200] * 4
    assert "${TOKEN}" in replies[1].text + replies[3].text

    def echo(request):
        said = f"{request.target} {request.headers['Authorization']}"
        return Reply(said, 500) if "at" in request.query else orders(request)

    shop.api.routes["/orders"] = echo
    shop.s3.put_object(Bucket="shop", Key="products/bad.parquet", Body="no")
    psql(shop.url, "ALTER USER postgres PASSWORD 'changed'")
    for feature, said in (("units", "(page 2)"), ("price", "bad.parquet"), ("in", "customers")):
        query = f"SELECT * {{ ?s :{feature} ?o }}"
        failed, partial = shop.get("/sparql", query), shop.get("/sparql", query, partial="true")
        assert (failed.status_code, said in failed.text) == (502, True), failed.text
        assert "Bolster-Partial" in partial.headers
        replies += [failed, partial, shop.get("/api/explain", query, partial="true")]

    paths = list(shop.root.rglob("*"))
    # A page is kept as the API sent it, next link included, in a folder that only the owner reads.
    assert (shop.root / ".bolster/downloads").stat().st_mode & 0o077 == 0
    stored = (path for path in paths if path.is_file() and path.parent.name != "files")
    seen = {
        **{str(path): path.read_bytes().decode("latin-1") for path in stored},
        **{f"reply {n}": f"{each.headers.raw} {each.text}" for n, each in enumerate(replies)},
        "file names": repr(paths),
    }
    assert "Release 1" in seen[str(shop.root / "server.log")]
    assert [(where, s) for where, text in seen.items() for s in SECRETS if s in text] == []


@pytest.mark.parametrize(
    ("name", "body"),
    [("x.csv", "Bad token {}\nSorry\n"), ("x", "Bad token {}"), ("x.csv", "id\n{}\n")],
)
def test_a_reply_that_repeats_a_token_is_not_quoted(tmp_path, api, monkeypatch, name, body):
    monkeypatch.setenv("TOKEN", token := TOKEN * 9)
    api.routes[f"/{name}"] = body.format(token)
    read = {"headers": {"X-Token": "${TOKEN}"}, "view": "?t :id ?key ; :integer ?id"}
    wrapper = json.loads(declared(f"{api.url}/{name}", **read)) | {"attributes": {"key": "id"}}
    assert TOKEN not in failure(project(tmp_path, {"w.yaml": json.dumps(wrapper)}), "integer")


def test_libraries_log_no_secret(tmp_path, api, monkeypatch, caplog):
    monkeypatch.setenv("TOKEN", TOKEN)
    api.routes["/x"] = Reply(status=302, headers={"Location": f"/y?token={TOKEN}"})
    api.routes["/y"] = things("a")
    with caplog.at_level(logging.DEBUG):
        assert ids(over(tmp_path, f"{api.url}/x?token=${{TOKEN}}")) == ["a"]
        httpx.get(f"{api.url}/of-the-caller")
    assert TOKEN not in caplog.text and "/of-the-caller" in caplog.text


@pytest.mark.parametrize(
    "read",
    [
        "url: 'http://me:hunter2@<api>/x'",
        "url: 'http://me:hunter2/#@<api>/x'",
        "url: 'http://hunter2@<api>/x'",
        "url: 'http://<api>/x?a=1&api_key=hunter2'",
        "url: 'http://<api>/x?X-Amz-Signature=hunter2'",
        "url: 'http://<api>/x', headers: {Authorization: Bearer hunter2}",
        "url: 'http://<api>/x', headers: {x-api-key: hunter2}",
        "url: 'http://<api>/x', headers: {Cookie: a=hunter2}",
        "url: 's3://b/x.csv', s3: {endpoint: 'http://<api>', secret_key: hunter2}",
        "url: 's3://b/x.csv', s3: {endpoint: 'http://me:hunter2@<api>'}",
    ],
)
def test_a_secret_that_is_written_out_is_refused(tmp_path, api, read):
    text = f"view: ?t :string ?id\nread: {{{read.replace('<api>', api.host)}}}"
    with pytest.raises(InvalidInput, match=re.escape("write ${NAME} in its place")) as caught:
        ids(project(tmp_path, {"w.yaml": text}))
    assert caught.value.line == 2 and "hunter2" not in str(caught.value)
    assert api.requests == []


@pytest.mark.parametrize(
    "headers", ["'Authorization: Bearer hunter2'", "[{Authorization: hunter2}]"]
)
def test_misshapen_headers_are_not_quoted(tmp_path, api, headers):
    text = f"read: {{url: '{api.url}/x', headers: {headers}}}"
    with pytest.raises(InvalidInput, match="has no keys") as caught:
        ids(project(tmp_path, {"w.yaml": text}))
    assert "hunter2" not in str(caught.value)
