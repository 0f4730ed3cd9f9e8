"""Where SPARQL leaves a choice of digits or of terms, a view makes the one that the sources do."""

from decimal import Decimal
from fractions import Fraction

import pytest

from tests.materializations.lab import Lab
from tests.support import PREFIXES, make_project

ONTOLOGY = """
:price a owl:DatatypeProperty ; rdfs:range xsd:decimal .
:at a owl:DatatypeProperty ; rdfs:range xsd:dateTime .
:kind a owl:DatatypeProperty .
"""
PRICES = {"narrow": ["1", "1", "2.5", "1", "1", "1", "1"], "wide": ["123456789.1234567", "1", "3"]}
MOMENTS = ["2024-01-01T01:00:00+01:00", "2024-01-01T00:00:00Z", "2024-01-01T02:00:00+02:00"]
NUMBERS = ["5.0", "05", "5e0", "5"]


def answers(lab, template, constants):
    """For each constant, the answers from the sources and from each of the candidates."""
    texts = [template.replace("§", each) for each in constants]
    names = [lab.build(option).name for option in lab.options(texts * 3)]
    found, was_read = {each: set() for each in constants}, False
    for route in [[], *([name] for name in names)]:
        with lab.store.trial(route):
            for constant, text in zip(constants, texts, strict=True):
                found[constant].add(tuple(lab.values(text)))
                was_read |= bool(lab.used)
    assert was_read
    return found


def to_18_places(number):
    return round(Fraction(number), 18)


@pytest.mark.parametrize("factor", ["0.2", "0.5", "-0.0000015"])
def test_a_product_is_rounded_alike_beside_wider_numbers(factor, tmp_path):
    files = {}
    for kind, prices in PRICES.items():
        view = f'?r :kind "{kind}" ; :price ?price .'
        files[f"{kind}.yaml"] = f"read: {{path: {kind}.csv}}\nview: '{view}'"
        files[f"{kind}.csv"] = "\n".join(["price", *prices])
    lab = Lab(make_project(tmp_path, ONTOLOGY, files))
    text = f"SELECT ({factor} * AVG(?p) AS ?x) {{ ?r :kind '§' ; :price ?p }}"
    for kind, found in answers(lab, text, list(PRICES)).items():
        mean = to_18_places(sum(map(Fraction, PRICES[kind])) / len(PRICES[kind]))
        products = {Fraction(Decimal(value)) for ((value,),) in found}
        assert products == {to_18_places(Fraction(factor) * mean)}


@pytest.mark.slow
def test_the_order_of_rows_does_not_pick_among_equal_extremes(tmp_path):
    rows = "".join(f"a,{each}\n" for each in MOMENTS)
    rows += "".join(f"b,{each}\n" for each in reversed(MOMENTS))
    files = {
        "w.yaml": "read: {path: w.csv}\nview: '?r :kind ?kind ; :at ?at .'",
        "w.csv": f"kind,at\n{rows}",
        "r.yaml": "read: {path: r.ttl}",
        "r.ttl": PREFIXES
        + "".join(f"[] :kind 'a' ; :price {each} ." for each in NUMBERS)
        + "".join(f"[] :kind 'b' ; :price {each} ." for each in reversed(NUMBERS)),
    }
    lab = Lab(make_project(tmp_path, ONTOLOGY, files))
    for feature, terms in (("at", MOMENTS), ("price", NUMBERS)):
        text = f"SELECT (MIN(?v) AS ?x) (MAX(?v) AS ?y) {{ ?r :kind '§' ; :{feature} ?v }}"
        ((extremes,),) = set.union(*answers(lab, text, ["a", "b"]).values())
        assert set(extremes) <= set(terms)
