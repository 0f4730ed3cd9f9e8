"""Shops and their sales, as files and as the graph that those state, with queries that recur."""

import csv
from collections import Counter
from datetime import date, timedelta

import pyoxigraph as ox

from tests.compare import by_value, canonical
from tests.random.worlds import EX, TYPE, iri, literal
from tests.support import make_project
from tests.w3c.manifests import read_solutions

HEAD = f"PREFIX : <{EX}> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>\n"
SHOP = {"shopId": "integer", "city": "string", "floors": "integer"}
SALE = {"saleId": "integer", "day": "date", "at": "dateTime", "amount": "decimal"}
SALE |= {"units": "integer", "weight": "double", "kind": "string"}
ONTOLOGY = """
:Shop a owl:Class ; owl:hasKey (:shopId) .
:Sale a owl:Class ; owl:hasKey (:saleId) .
:shop a owl:ObjectProperty .
:sold a owl:ObjectProperty .
""" + "".join(
    f":{name} a owl:DatatypeProperty ; rdfs:range xsd:{datatype} .\n"
    for name, datatype in (SHOP | SALE).items()
)
INVERSE = ":sold owl:inverseOf :shop .\n"
CITIES, KINDS = ("Gent", "Oslo", "Zoë's"), ("food", "fuel", "toys", "tools")


def view(node, features):
    stated = " ; ".join(f":{name} ?{name}" for name in features)
    return f"?{node.lower()} a :{node} ; {stated} ."


def sales_wrapper(folder, more=""):
    link = "?sale :shop ?shop . ?shop a :Shop ; :shopId ?shopId ."
    return f"read: {{path: {folder}/*.csv}}\n{more}view: '{view('Sale', SALE)} {link}'\n"


class Sales:
    """Each wrapper of sales reads the files in the folder of its name."""

    def __init__(self, root, random):
        self.root, self.random = root, random
        self.wrappers, self.files = {"sales"}, {}
        self.has_inverse, self.sold = False, 0
        shops = f"read: {{path: shops.csv}}\nview: '{view('Shop', SHOP)}'\n"
        make_project(root, ONTOLOGY, {"shops.yaml": shops, "sales.yaml": sales_wrapper("sales")})
        self.draw_shops()
        self.add_sales("sales", 60)

    def write(self, name, rows):
        self.files[name], path = rows, self.root / "wrappers" / name
        path.parent.mkdir(exist_ok=True)
        with path.open("w", encoding="utf-8", newline="") as out:
            writer = csv.DictWriter(out, rows[0])
            writer.writeheader()
            writer.writerows(rows)

    def remove(self, name):
        del self.files[name]
        (self.root / "wrappers" / name).unlink()

    def draw_shops(self):
        pick = self.random.choice
        shops = [(i, pick(CITIES), pick([1, 2, 3, ""])) for i in range(5)]
        self.write("shops.csv", [dict(zip(SHOP, shop, strict=True)) for shop in shops])

    def draw_sale(self, number=None):
        pick, self.sold = self.random.choice, self.sold + 1
        day = date(2023, 12, 1) + timedelta(pick([0, 30, 31, 32, 61, 62, pick(range(150))]))
        moment = pick(["00:00:00Z", "23:30:00-02:00", "00:30:00+01:00", "12:00:00Z"])
        values = [day, f"{day}T{moment}", pick(["0.25", "19.99", "-3.5", "1200.125", "7"])]
        values += [pick(range(1, 6)), pick([0.5, 2.25, -8.5]), pick(KINDS), pick(range(6))]
        cells = [number or self.sold, *("" if pick(range(12)) == 0 else v for v in values)]
        return dict(zip([*SALE, "shopId"], cells, strict=True))

    def add_sales(self, wrapper, count):
        rows = [self.draw_sale() for _ in range(count)]
        self.write(name := f"{wrapper}/{self.sold:05}.csv", rows)
        return name

    def toggle_wrapper(self, name):
        path = self.root / f"wrappers/{name}.yaml"
        self.wrappers ^= {name}
        if name not in self.wrappers:
            return path.unlink()
        self.add_sales(name, 8)
        return path.write_text(sales_wrapper(name))

    def toggle_inverse(self):
        self.has_inverse = not self.has_inverse
        make_project(self.root, ONTOLOGY + INVERSE * self.has_inverse, {})

    def triples(self):
        for name, rows in self.files.items():
            is_shops = name == "shops.csv"
            for row in rows if is_shops or name.partition("/")[0] in self.wrappers else ():
                kind, features = ("Shop", SHOP) if is_shops else ("Sale", SALE)
                node = iri(f"{kind}/{row[kind.lower() + 'Id']}")
                yield node, TYPE, iri(kind)
                for feature, datatype in features.items():
                    if row[feature] != "":
                        yield node, iri(feature), literal(str(row[feature]), datatype)
                if not is_shops and row["shopId"] != "":
                    shop = iri(f"Shop/{row['shopId']}")
                    yield from ((node, iri("shop"), shop), (shop, TYPE, iri("Shop")))
                    yield shop, iri("shopId"), literal(str(row["shopId"]), "integer")
                    yield from [(shop, iri("sold"), node)] * self.has_inverse

    def expected(self, text):
        """Oxigraph's answer over the whole graph."""
        store = ox.Store()
        store.extend(ox.Quad(*triple) for triple in self.triples())
        return bag(store.query(text).serialize(format=ox.QueryResultsFormat.JSON))


def bag(data):
    found = read_solutions(data, ox.QueryResultsFormat.JSON)
    return Counter([found]) if isinstance(found, bool) else canonical(found, by_value)


# A query is one choice from each list. «name» is a constant that changes from one time to the next.
PATTERNS = [
    "?s a :Sale ; :day ?day ; :at ?at ; :kind ?kind ; :amount ?amount ; :units ?units ;"
    " :weight ?weight ; :shop ?shop . ?shop :city ?city",
    "?shop :city ?city . ?s :shop ?shop ; :day ?day ; :at ?at ; :kind ?kind ; :units ?units"
    " OPTIONAL { ?s :amount ?amount } OPTIONAL { ?s :weight ?weight }",
    "?s :day ?day ; :at ?at ; :amount ?amount ; :units ?units ; :weight ?weight ; :shop ?shop ;"
    " :kind «kind» , ?kind ; :shop/:city ?city",
    "?s :day ?day ; :at ?at ; :kind ?kind ; :units ?units ; :weight ?weight ; :shop ?shop ."
    " ?shop :city ?city { ?s :amount ?amount } UNION { ?s :units ?amount }",
    "?s :day ?day ; :at ?at ; :kind ?kind ; :amount ?amount ; :units ?units ; :shop ?shop ."
    " ?shop :city «city» , ?city MINUS { ?shop :floors 3 } OPTIONAL { ?s :weight ?weight }",
    "?s :day ?day ; :at ?at ; :kind ?kind ; :amount ?amount ; :units ?units ; :shop ?shop"
    " OPTIONAL { ?shop :city ?city ; :floors ?floors FILTER(?floors >= «small») }",
    "?s :day ?day ; :at ?at ; :kind ?kind ; :amount ?amount ; :units ?units ; :shop ?shop"
    " { SELECT ?shop (AVG(?any) AS ?mean) { ?t :shop ?shop ; :units ?any } GROUP BY ?shop }"
    " FILTER(?units < ?mean) VALUES ?city { «city» UNDEF } ?shop :city ?city",
    "?s :day ?day ; :at ?at ; :kind ?kind ; :amount ?amount ; :units ?units ; :shop ?shop"
    " { SELECT ?shop (MAX(?any) AS ?most) { ?t :shop ?shop ; :units ?any ; :kind «kind» }"
    " GROUP BY ?shop } FILTER(?units = ?most) ?shop :city ?city",
]
FILTERS = [
    "?day >= «month» && ?day < «month»",
    "?day >= «month»",
    "«day» >= ?day",
    "?at >= «midnight»",
    "?at < «midnight» || ?units = 1",
    "?kind = «kind»",
    "?kind IN («kind», «kind») && ?units > 1",
    "?amount > «number»",
    "?units <= «small» && ?day > «day»",
    "?kind = 'food' && ?units > «small» || ?city = «city» && ?units < 4",
    "!BOUND(?amount) || ?amount < «number»",
    "CONTAINS(?kind, 'o') && YEAR(?day) = «year»",
    "EXISTS { ?t :shop ?shop ; :kind «kind» ; :units ?u FILTER(?u > ?units) }",
    "NOT EXISTS { ?shop :floors 2 } && ?city != «city»",
    "?shop = «shop»",
]
KEYS = ["", "", "?kind", "?city", "?city ?kind", "?shop", "?day", "?month", "?amount"]
AGGREGATES = [
    *(f"{name}(?amount)" for name in ("COUNT", "SUM", "AVG", "MIN", "MAX")),
    *(f"{name}(DISTINCT ?units)" for name in ("COUNT", "SUM", "AVG")),
    *("COUNT(*)", "COUNT(DISTINCT ?shop)", "MAX(?day)", "MIN(?city)", "AVG(?units)"),
    *("SUM(?weight)", "AVG(?weight)", "MAX(?weight)", "SUM(?amount * ?units)"),
    *("SUM(IF(?kind = «kind», ?amount, 0))", "AVG(IF(?amount > «number», ?units, 1))"),
    *("SUM(?amount / (?units - 1))", "AVG(?amount) + 1", "SUM(?units * «small»)"),
]


def draw_template(random):
    where = f"{random.choice(PATTERNS)} BIND(MONTH(?day) AS ?month)"
    where += "".join(
        f" FILTER({each})" for each in random.sample(FILTERS, random.choice([1, 1, 2]))
    )
    keys = random.choice(KEYS)
    if random.random() < 0.2:
        return f"SELECT {random.choice(['', 'DISTINCT'])} ?units {keys} WHERE {{ {where} }}"
    chosen = random.sample(AGGREGATES, random.choice([1, 2, 3]))
    results = " ".join(f"({each} AS ?r{i})" for i, each in enumerate(chosen))
    return f"SELECT {keys} {results} WHERE {{ {where} }} {keys and 'GROUP BY'} {keys}"


def filled(template, random):
    def day():
        return date(2024, 1, 10) + timedelta(random.randrange(30))

    constants = {
        "day": lambda: f'"{day()}"^^xsd:date',
        "month": lambda: f'"2024-0{random.randint(1, 4)}-01"^^xsd:date',
        "midnight": lambda: (
            f'"2024-0{random.randint(1, 2)}-0{random.randint(1, 2)}T00:00:00Z"^^xsd:dateTime'
        ),
        "year": lambda: random.randint(2023, 2025),
        "kind": lambda: f'"{random.choice([*KINDS, "none"])}"',
        "city": lambda: f'"{random.choice(CITIES)}"',
        "shop": lambda: iri(f"Shop/{random.randrange(6)}"),
        "number": lambda: random.choice(["0.25", "7", "6.5", "20"]),
        "small": lambda: random.randint(1, 4),
    }
    first, *rest = template.split("«")
    pieces = (piece.partition("»") for piece in rest)
    return HEAD + first + "".join(f"{constants[name]()}{after}" for name, _, after in pieces)
