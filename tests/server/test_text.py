"""Users' text stays text, in SQL and in headers."""

import json

import pytest

from tests.interfaces.shop import ask, client, column, wrapper
from tests.support import write

ODD = ["'; DROP TABLE t; --", "\\' OR 1=1 /*", '"\r\nX-Injected: 1', "$1 ? $$ \0 {}", "\u2028é😀"]


@pytest.mark.parametrize("text", ODD)
def test_in_a_constant_and_in_a_parameter(server, text):
    query = "SELECT ?x { ?i :id 1 ; :name ?n BIND(CONCAT(?n, %s) AS ?x) }"
    constant = json.dumps(text, ensure_ascii=False)
    assert column(ask(server, query % constant)) == ["apple" + text]
    declared = "# parameter ?given xsd:string\n" + query % "?given"
    assert column(ask(server, declared, **{"$given": text})) == ["apple" + text]


def test_in_a_header(server):
    write(server.root, {"wrappers/stock.csv": b'id,stock\n1,"x\r\nX-Injected: \xc3\xa9"\n2,5\n'})
    url, text = server.url + "/api/wrappers/stock", wrapper("stock.csv", "stock")
    client.put(url, content=text, headers=server.authorization).raise_for_status()
    response = ask(server, "SELECT ?n { ?i :stock ?n }", partial="true")
    client.delete(url, headers=server.authorization).raise_for_status()
    assert column(response) == ["5"] and "X-Injected" not in response.headers
    assert "X-Injected" in json.loads(response.headers["Bolster-Partial"])[0]
