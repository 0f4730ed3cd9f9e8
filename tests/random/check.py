"""Asking Bolster and Oxigraph the same random questions.

For a long run: python -m tests.random.check FIRST_SEED SEEDS
"""

import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import pyoxigraph as ox

from bolster.errors import BolsterError
from bolster.workspace.project import Project
from tests.compare import by_value, canonical
from tests.random.queries import Queries, wording
from tests.random.worlds import draw_world
from tests.w3c.manifests import as_solutions, read_solutions

QUERIES_PER_WORLD = 40
MOST_SOLUTIONS = 3000


@dataclass
class Outcome:
    asked: int = 0
    answered: int = 0  # those with at least one solution
    differences: list = field(default_factory=list)


def solutions(data, is_graph):
    if is_graph:
        return as_solutions(quad.triple for quad in ox.parse(data, ox.RdfFormat.N_TRIPLES))
    found = read_solutions(data, ox.QueryResultsFormat.JSON)
    return [{}] * found if isinstance(found, bool) else found


def check_world(seed, root):
    random = Random(seed)
    world = draw_world(random, root)
    outcome = Outcome()
    if not world.triples():
        return outcome
    store, project, queries = (
        world.store(),
        Project(root, warn=lambda _: None),
        Queries(random, world),
    )
    while outcome.asked < QUERIES_PER_WORLD:
        both, ordered = queries.query()
        text = wording(both, for_oxigraph=False)
        is_graph = "CONSTRUCT" in text
        data = store.query(wording(both, for_oxigraph=True)).serialize(
            format=ox.RdfFormat.N_TRIPLES if is_graph else ox.QueryResultsFormat.JSON
        )
        if len(data) > 300 * MOST_SOLUTIONS:
            continue
        expected = canonical(solutions(data, is_graph), by_value, ordered)
        outcome.asked += 1
        outcome.answered += bool(expected)
        for optimize in (True, False):
            try:
                with project.answer(
                    text, "nt" if is_graph else "json", optimize=optimize
                ).body as body:
                    actual = canonical(solutions(body.read(), is_graph), by_value, ordered)
                report = (
                    f"missing {list(expected - actual)[:2]}\nextra {list(actual - expected)[:2]}"
                )
            except BolsterError as error:
                if "on dates, times and durations" in error.cause:  # Oxigraph's own extension
                    break
                actual, report = None, repr(error)
            if actual != expected:
                outcome.differences.append(f"seed {seed}, optimize={optimize}\n{text}\n{report}")
                break
    return outcome


def main(first, seeds):
    asked = answered = different = 0
    for seed in range(first, first + seeds):
        with tempfile.TemporaryDirectory() as folder:
            outcome = check_world(seed, Path(folder))
        print(*outcome.differences, sep="\n\n", end="\n\n" * bool(outcome.differences), flush=True)
        asked, answered = asked + outcome.asked, answered + outcome.answered
        different += len(outcome.differences)
    print(f"{asked:,} queries, {answered:,} with solutions, {different:,} differences")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
