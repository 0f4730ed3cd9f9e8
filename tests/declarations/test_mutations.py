"""Whatever is typed, a file either loads or gets one complete message."""

import os
import random
import re

import pytest

from bolster.catalog.ontology import read_ontology
from bolster.catalog.wrapper import read_wrapper
from bolster.errors import InvalidInput
from tests.declarations.samples import ONTOLOGIES, TURTLE, WRAPPER

ROUNDS = int(os.environ.get("BOLSTER_MUTATIONS", 300))
JUNK = [*"\n\t\0 \"'\\:;,.-#&*?!|<>()[]{}%@^$é", "", "null", "1e999", "- ", "&a ", "*a", "\\U"]


def mutations(text):
    draw = random.Random(1)
    tokens = re.findall(r"\w+|\W", text)
    for _ in range(ROUNDS):
        changed = list(tokens)
        for _ in range(draw.randint(1, 2)):
            start = draw.randrange(len(changed))
            end = start + draw.choice([0, 1, 1, 1, 3, 12])
            changed[start:end] = [draw.choice(draw.choice([JUNK, tokens]))]
        yield "".join(changed)


def check(text, path, read):
    refused = 0
    for changed in mutations(text):
        try:
            read(changed)
        except InvalidInput as error:
            assert error.file == path and error.line and error.cause and error.remedy, changed
            refused += 1
    assert refused > ROUNDS / 3


@pytest.mark.parametrize("name", ONTOLOGIES)
def test_ontology(name):
    path = f"ontology/{name}"
    check(ONTOLOGIES[name], path, lambda text: read_ontology({path: text}))


def test_wrapper():
    ontology, path = read_ontology({"ontology/main.ttl": TURTLE}), "wrappers/w.yaml"
    check(WRAPPER, path, lambda text: read_wrapper(path, text, ontology))
