"""A project that keeps changing, its answers worked out in plain Python, and its server."""

import csv
import http.client
import io
import json
import os
import random
import re
import subprocess
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlencode

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.model import Failed
from benchmarks.processes import BOLSTER

PRODUCTS, PARTS, EXTRAS, ROWS = 200, 4, 3, 20_000  # ROWS in each file of sales
_TOKEN = "for-this-run"
_ONTOLOGY = """\
@prefix : <http://example.org/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
:Sale a owl:Class ; owl:hasKey (:saleId) .
:Product a owl:Class ; owl:hasKey (:productId) .
:of a owl:ObjectProperty .
""" + "".join(
    f":{name} a owl:DatatypeProperty ; rdfs:range xsd:integer .\n"
    for name in ("saleId", "quantity", "productId", "price", "category")
)
_SALES = """?s a :Sale ; :saleId ?id ; :quantity ?quantity ; :of ?p .
    ?p a :Product ; :productId ?product ."""
_PRODUCTS = "?p a :Product ; :productId ?id ; :price ?price ; :category ?category ."
QUERIES = {
    "price": "SELECT ?price { ?p :productId NUMBER ; :price ?price }",
    "sale": "SELECT ?q ?id { ?s :saleId NUMBER ; :quantity ?q ; :of/:productId ?id }",
    "total": "SELECT (COUNT(*) AS ?n) (SUM(?q) AS ?sum) { ?s :quantity ?q }",
    "revenue": """SELECT ?c (SUM(?q * ?price) AS ?sum)
        { ?s :quantity ?q ; :of ?p . ?p :price ?price ; :category ?c } GROUP BY ?c""",
}
Rows = set[tuple[int, ...]]


def _sale(id: int, seed: int) -> tuple[int, int]:
    """Its quantity and its product."""
    return (id * 7919 + seed * 104_729) % 9973 % 20 + 1, (id * 31 + seed) % PRODUCTS


def _price(product: int, seed: int) -> int:
    return (product * 613 + seed * 7877) % 997 + 1


@lru_cache(maxsize=256)
def _sold(part: int, seed: int) -> Counter[int]:
    sold = Counter[int]()
    for id in range(part * ROWS, (part + 1) * ROWS):
        quantity, product = _sale(id, seed)
        sold[product] += quantity
    return sold


@dataclass(frozen=True)
class Data:
    """The seed of each file. The sales past PARTS are the extra wrappers'."""

    prices: int = 0
    sales: tuple[int, ...] = (0,) * (PARTS + EXTRAS)

    def expected(self, extras: frozenset[int], query: str, number: int) -> Rows:
        parts = [*range(PARTS), *extras]
        if query == "price":
            return {(_price(number, self.prices),)}
        if query == "sale":
            return {_sale(number, self.sales[part]) for part in parts if part == number // ROWS}
        sold = sum((_sold(part, self.sales[part]) for part in parts), Counter[int]())
        if query == "total":
            return {(len(parts) * ROWS, sold.total())}
        revenue = Counter[int]()
        for product, quantity in sold.items():
            revenue[product % 7] += quantity * _price(product, self.prices)
        return set(revenue.items())

    def changed(self, draw: random.Random) -> "Data":
        part, seed = draw.randrange(-1, PARTS + EXTRAS), draw.randrange(1, 10**6)
        if part < 0:
            return replace(self, prices=seed)
        return replace(self, sales=(*self.sales[:part], seed, *self.sales[part + 1 :]))

    def write(self, root: Path, before: "Data | None") -> None:
        """Each file that differs is replaced at one stroke."""
        draft = root / "data" / ".draft"
        if before is None or before.prices != self.prices:
            rows = [
                {"id": id, "price": _price(id, self.prices), "category": id % 7}
                for id in range(PRODUCTS)
            ]
            pq.write_table(pa.Table.from_pylist(rows), draft)
            draft.replace(root / "data/products.parquet")
        for part, seed in enumerate(self.sales):
            if before is None or before.sales[part] != seed:
                ids = range(part * ROWS, (part + 1) * ROWS)
                lines = ("{},{},{}\n".format(id, *_sale(id, seed)) for id in ids)
                draft.write_text("id,quantity,product\n" + "".join(lines))
                draft.replace(root / f"data/{'sales' if part < PARTS else 'extra'}{part}.csv")


def draw_number(query: str, draw: random.Random) -> int:
    return draw.randrange(PRODUCTS if query == "price" else (PARTS + EXTRAS) * ROWS)


def _wrapper(path: str, view: str) -> str:
    return json.dumps({"read": {"path": f"../data/{path}"}, "view": view})


def make_project(root: Path) -> Data:
    files = {
        "ontology/shop.ttl": _ONTOLOGY,
        "wrappers/sales.yaml": _wrapper("sales*.csv", _SALES),
        "wrappers/products.yaml": _wrapper("products.parquet", _PRODUCTS),
        "bolster.toml": "[tuning]\ninterval = 2\n",
    }
    for folder in ("ontology", "wrappers", "data"):
        (root / folder).mkdir(parents=True)
    for name, text in files.items():
        (root / name).write_text(text)
    (data := Data()).write(root, None)
    return data


class Server:
    """On a free loopback port, for the length of a `with` block. It ends by SIGKILL."""

    def __init__(self, root: Path, log: Path) -> None:
        with log.open("w") as out:
            command = [*BOLSTER, "serve", "--project", str(root), "--port", "0"]
            environment = os.environ | {"BOLSTER_TOKEN": _TOKEN}
            self.process = subprocess.Popen(command, stderr=out, env=environment)
        while not (found := re.search(r"endpoint: http://(\S+)/sparql", log.read_text())):
            try:
                self.process.wait(0.02)
            except subprocess.TimeoutExpired:
                continue
            raise Failed(f"The server did not start:\n{log.read_text()}")
        self._address = found[1]

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def call(self, method: str, path: str, body: str | None = None) -> tuple[int, str]:
        headers = {"Authorization": f"Bearer {_TOKEN}", "Accept": "text/csv"}
        with closing(http.client.HTTPConnection(self._address, timeout=120)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def ask(self, query: str, number: int) -> tuple[int, list[tuple[int, ...]] | str]:
        """The rows in order, or the problem."""
        text = QUERIES[query].replace("NUMBER", str(number))
        status, body = self.call("GET", "/sparql?" + urlencode({"query": text}))
        if status != 200:
            return status, body
        return status, sorted(tuple(map(int, r)) for r in list(csv.reader(io.StringIO(body)))[1:])

    def toggle(self, part: int, extras: frozenset[int]) -> tuple[int, str]:
        """Registers an extra wrapper, or removes it if it is among `extras`."""
        path = f"/api/wrappers/extra{part}"
        if part in extras:
            return self.call("DELETE", path)
        return self.call("PUT", path, _wrapper(f"extra{part}.csv", _SALES))
