"""Building every candidate of random queries, and asking with other constants.

For a long run: python -m tests.materializations.check FIRST_SEED SEEDS
"""

import re
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from random import Random

import pyoxigraph as ox

from bolster.errors import BolsterError
from tests.materializations import sales
from tests.materializations.lab import Lab
from tests.random.check import Outcome, bag
from tests.random.oracles import Oracles, oxigraph
from tests.random.queries import Queries, wording
from tests.random.worlds import VALUES, draw_world, literal

_LITERAL = re.compile(r'"(?:[^"\\]|\\.)*"(?:\^\^<[^>]*#(\w+)>|(@))?')


def try_candidates(lab, samples, unseen, is_right, outcome):
    """`is_right(text, body)` judges an answer. All candidates are tried alone, and together."""
    names = []
    for option in lab.options(samples):
        names.append(lab.build(option).name)
        outcome.counts[option.candidate.kind] += 1
    for chosen in [*([name] for name in names), names, names[::-1]]:
        for text in unseen:
            with lab.store.trial(chosen):
                body = lab.body(text)
            outcome.counts["used" if lab.used else "not used"] += 1
            if not is_right(text, body):
                kept = [
                    e.option.candidate.description
                    for e in lab.store.entries()
                    if e.name in lab.used
                ]
                outcome.differences.append("\n".join([text, *kept, body.decode()[:500]]))
    for name in names:
        lab.store.drop(name)


def check_sales(seed, root, queries):
    random, outcome = Random(seed), Outcome()
    world = sales.Sales(root, random)
    if seed % 2:  # a second version, which gives some sales more values
        world.toggle_wrapper("archive")
        world.write("archive/again.csv", [world.draw_sale(number) for number in (1, 2, 3)])
    lab = Lab(root)
    for _ in range(queries):
        template = sales.draw_template(random)
        texts = [sales.filled(template, random) for _ in range(9)]
        expected = {text: world.expected(text) for text in texts[6:]}
        written = {text: sorted(lab.rows(text, kept=False)) for text in expected}

        def is_right(text, body, expected=expected, written=written):
            return sales.bag(body) == expected[text] and sorted(lab.parsed(body)) == written[text]

        try_candidates(lab, texts[:6], list(expected), is_right, outcome)
    return outcome


def varied(both, choice, random):
    """The query with other literals for those that `choice` picks."""
    changed = {}

    def other(found):
        sort = found[1] or found[2] or "string"
        if sort not in VALUES or Random(f"{choice}{found[0]}").random() < 0.3:
            return found[0]
        return changed.setdefault(found[0], str(literal(random.choice(VALUES[sort]), sort)))

    return _LITERAL.sub(other, both)


def check_world(seed, root, queries, oracles):
    random, outcome = Random(seed), Outcome()
    world = draw_world(random, root)
    names = tuple(name.value for name in world.graphs)
    graphs, lab = (world.store().dump(format=ox.RdfFormat.N_QUADS), names), Lab(root)
    drawing = Queries(random, world)
    for _ in range(queries if world.triples() else 0):
        (both, ordered), choice = drawing.query(), random.random()
        versions = [both, *(varied(both, choice, random) for _ in range(7))]
        expected = {}
        for version in dict.fromkeys([both, *versions[6:]]):
            text = wording(version, for_oxigraph=False)
            data = oracles.ask(oxigraph, graphs, wording(version, for_oxigraph=True))
            try:  # where the engines differ with no materialization, tests/random is the judge
                if data and bag(data, text, ordered) == bag(
                    lab.body(text, kept=False), text, ordered
                ):
                    expected[text] = bag(data, text, ordered)
            except BolsterError:
                continue

        def is_right(text, body, expected=expected, ordered=ordered):
            return bag(body, text, ordered) == expected[text]

        if expected:
            samples = [wording(each, for_oxigraph=False) for each in versions[:6]]
            try_candidates(lab, samples, list(expected), is_right, outcome)
    return outcome


def main(first, seeds):
    with closing(Oracles()) as oracles:
        for seed in range(first, first + seeds):
            with tempfile.TemporaryDirectory() as folder:
                root = Path(folder)
                for outcome in (
                    check_sales(seed, root / "sales", 3),
                    check_world(seed, root / "world", 12, oracles),
                ):
                    print(
                        *outcome.differences[:2], seed, dict(outcome.counts), sep="\n", flush=True
                    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
