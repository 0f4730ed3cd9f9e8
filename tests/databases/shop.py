"""A shop in tables, the same shop as a graph made with no help from Bolster, and a row counter."""

from datetime import date, timedelta
from decimal import Decimal

import pyoxigraph as ox

from tests.support import make_project

CUSTOMERS, ORDERS = 1500, 4000
CITIES = ["Gent", "gent", "Gent ", "Zoë", "O'Neil\\ Bay", "", " ", None, "Åre", "😀"]
ONTOLOGY = """
:Customer a owl:Class ; owl:hasKey (:customerId) .
:Order a owl:Class ; owl:hasKey (:orderId) .
:customerId a owl:DatatypeProperty ; rdfs:range xsd:integer .
:orderId a owl:DatatypeProperty ; rdfs:range xsd:integer .
:name a owl:DatatypeProperty ; rdfs:range xsd:string .
:city a owl:DatatypeProperty ; rdfs:range xsd:string .
:code a owl:DatatypeProperty ; rdfs:range xsd:integer .
:units a owl:DatatypeProperty ; rdfs:range xsd:integer .
:price a owl:DatatypeProperty ; rdfs:range xsd:decimal .
:weight a owl:DatatypeProperty ; rdfs:range xsd:double .
:day a owl:DatatypeProperty ; rdfs:range xsd:date .
:note a owl:DatatypeProperty ; rdfs:range xsd:string .
:by a owl:ObjectProperty .
:boss a owl:ObjectProperty .
"""
FILES = {
    "customers.yaml": """
        read: {database: "${DB}", table: customers}
        view: |
          ?c a :Customer ; :customerId ?ID ; :name ?name ; :city ?city ; :code ?code ; :boss ?b .
          ?b a :Customer ; :customerId ?boss .
    """,
    "orders.yaml": """
        read: {database: "${DB}", table: orders}
        view: |
          ?o a :Order ; :orderId ?id ; :units ?units ; :price ?price ; :weight ?weight ;
            :day ?day ; :by ?c .
          ?c a :Customer ; :customerId ?customer .
    """,
    "notes.yaml": """
        read: {path: notes.csv}
        view: "?c a :Customer ; :customerId ?id ; :note ?note ."
    """,
    "notes.csv": "id,note\n" + "".join(f"{i},n{i % 400}\n" for i in range(1200)),
}


def customers():
    for i in range(CUSTOMERS):
        code = f"{i:05}" if i == 7 else str(i)
        yield i, f"name {i}", CITIES[i % 10], code, i // 2


def orders():
    for i in range(ORDERS):
        day = date(2020, 1, 1) + timedelta(i * 7 % 1000)
        yield i, i * 13 % 1400, i * 31 % 997, Decimal(i * 17 % 5000) / 100, i % 64 / 8, day


def fill(database):
    def cell(value):
        is_text = isinstance(value, str | date)
        text = "NULL" if value is None else str(value).replace("'", "''")
        return f"'{text}'" if is_text else text

    def values(rows):
        return ", ".join(f"({', '.join(map(cell, row))})" for row in rows)

    database.run(f"""
        CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR(20) NOT NULL,
          city VARCHAR(20), code VARCHAR(9), boss INTEGER);
        CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, units INTEGER,
          price DECIMAL(9, 2), weight DOUBLE PRECISION, day DATE);
        INSERT INTO customers VALUES {values(customers())};
        INSERT INTO orders VALUES {values(orders())}""")


def project(root):
    return make_project(root, ONTOLOGY, FILES)


def graph():
    lines = ["@prefix : <http://example.org/> . @base <http://example.org/> ."]
    for i, name, city, code, boss in customers():
        lines.append(f'<Customer/{i}> a :Customer ; :customerId {i} ; :name "{name}" ;')
        lines.append(f":city {ox.Literal(city)} ;" if city and city.strip() else "")
        lines.append(f':note "n{i % 400}" ;' * (i < 1200))
        lines.append(f":code {int(code)} ; :boss <Customer/{boss}> .")
    for i, customer, units, price, weight, day in orders():
        lines.append(
            f"<Order/{i}> a :Order ; :orderId {i} ; :by <Customer/{customer}> ; :units {units} ;"
            f":price {price:.2f} ; :weight {weight}e0 ;"
            f':day "{day}"^^<http://www.w3.org/2001/XMLSchema#date> .'
        )
    store = ox.Store()
    store.load("\n".join(lines), ox.RdfFormat.TURTLE)
    return store
