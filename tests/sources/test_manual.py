"""The wrappers that the manual shows give what it says."""

import pytest

from tests.sources.projects import project
from tests.sources.test_formats import zipped
from tests.support import rows
from tests.test_docs import blocks

DATA = {
    "stops.csv": "id,url,zone,name,lang\n1,http://x/a,A,Gent,nl\n",
    "orders.json": """{"data": {"orders": [{"id": "o", "tags": ["a", "b"],
        "items": [{"qty": 1, "price": 3}, {"qty": 2, "price": 4}]}]}}""",
    "cases.csv": "country,n\nUK,5\n",
    "aliases.yaml": "read: {path: aliases.csv}\nview: none",
    "aliases.csv": "alias,iso\nUK,GB\n",
    "updates/1.csv": "id,n,updated\na,1,2021-01-02\n",
    "updates/2.csv": "id,n,updated\na,2,2021-01-01\n",
    "feed.zip": zipped({"stops.txt": "id,name\n1,Sol\n"}),
    "shop.xml": '<s><items><item id="1"><price currency="EUR">2</price></item></items></s>',
}
ANSWERS = {
    "stops.csv": (
        "GRAPH ?a { ?s :string 'Gent'@nl ; :link ?b }",
        [("http://example.org/zone/A", "http://x/a")],
    ),
    "orders.json": ("?line :integer ?a ; :decimal ?b", [(1, 3), (2, 4)]),
    "cases.csv": ("?r :string ?a ; :integer ?b", [("GB", 5)]),
    "updates/": ("?r :id ?a ; :integer ?b", [("a", 1)]),
    "feed.zip": ("?r :id ?a ; :string ?b", [("1", "Sol")]),
    "shop.xml": ("?r :string ?a ; :decimal ?b", [("EUR", 2)]),
}


@pytest.mark.parametrize("path", ANSWERS)
def test_an_example(tmp_path, path):
    shown = blocks("docs/wrappers.md", "yaml") + blocks("docs/files.md", "yaml")
    (text,) = (each for each in shown if path in each)
    pattern, expected = ANSWERS[path]
    opened = project(tmp_path, {"w.yaml": text, **DATA})
    assert sorted(rows(opened.query(f"SELECT ?a ?b {{ {pattern} }}"))) == expected
