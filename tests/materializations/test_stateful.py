"""Queries, cycles, edits, releases and restarts in any order: the answer is the graph's."""

import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.materializations.lab import Lab
from tests.materializations.sales import Sales, bag, filled

TEMPLATES = [
    "SELECT ?kind (SUM(?amount) AS ?sum) (AVG(?amount) AS ?mean) (MAX(?day) AS ?last)"
    " { ?s :kind ?kind ; :amount ?amount ; :day ?day FILTER(?day >= «month») } GROUP BY ?kind",
    "SELECT (COUNT(*) AS ?n) (COUNT(DISTINCT ?kind) AS ?kinds)"
    " { ?s :shop/:city «city» ; :kind ?kind ; :units ?units FILTER(?units <= «small») }",
    "SELECT ?s ?amount { ?s :kind «kind» OPTIONAL { ?s :amount ?amount } }",
    "SELECT ?city (COUNT(?s) AS ?n) { ?shop :city ?city"
    " OPTIONAL { ?shop :sold ?s } FILTER(?city != «city») } GROUP BY ?city",
]


def machine(counts):
    class Project(RuleBasedStateMachine):
        @initialize(number=st.integers(0, 1000))
        def start(self, number):
            # The monitor's timer may write its log while the folder is being removed.
            self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            self.random = Random(number)
            self.sales = Sales(Path(self.folder.name), self.random)
            self.restart()
            for template in TEMPLATES:
                self.keep(template)

        def teardown(self):
            if hasattr(self, "folder"):
                self.folder.cleanup()

        def sales_file(self):
            return self.random.choice(sorted(self.sales.files.keys() - {"shops.csv"}))

        @rule()
        def restart(self):
            self.lab = Lab(self.sales.root)

        @rule(template=st.sampled_from(TEMPLATES))
        def keep(self, template):
            """On so little data a cycle finds that nothing pays, so this chooses in its place."""
            self.lab.keep([filled(template, self.random) for _ in range(8)])

        @rule()
        def refresh(self):
            for entry in self.lab.store.entries():
                if not self.lab.store.is_fresh(self.lab.runtime, entry):
                    counts[
                        "incremental" if self.lab.build(entry.option).incremental else "full"
                    ] += 1

        @rule()
        def cycle(self):
            self.lab.workspace.tuning.tune()
            counts["cycles"] += 1
            self.keep(self.random.choice(TEMPLATES))

        @rule(then_refresh=st.booleans())
        def add_file(self, then_refresh):
            self.sales.add_sales("sales", 5)
            if then_refresh:
                self.refresh()

        @rule()
        def repeat_a_key(self):
            self.sales.write(f"sales/again{self.sales.sold}.csv", [self.sales.draw_sale(1)])

        @rule()
        def edit_file(self):
            name = self.sales_file()
            self.sales.write(name, [*self.sales.files[name][1:], self.sales.draw_sale()])

        @precondition(lambda self: sum(name.startswith("sales/") for name in self.sales.files) > 1)
        @rule()
        def remove_file(self):
            self.sales.remove(min(name for name in self.sales.files if name.startswith("sales/")))

        @rule()
        def edit_shops(self):
            self.sales.draw_shops()

        @rule()
        def add_or_delete_wrapper(self):
            self.sales.toggle_wrapper("archive")

        @rule()
        def edit_ontology(self):
            self.sales.toggle_inverse()

        @precondition(lambda self: self.lab.files())
        @rule()
        def damage(self):
            path = self.lab.folder / self.random.choice(self.lab.files())
            data = bytearray(path.read_bytes())
            data[self.random.randrange(len(data))] ^= 1
            path.write_bytes(data)

        @invariant()
        def answers_are_the_graphs(self):
            for template in TEMPLATES:
                text = filled(template, self.random)
                assert bag(self.lab.body(text)) == self.sales.expected(text)
                counts["kept" if self.lab.used else "sources"] += 1

    return Project


@pytest.mark.slow
def test_the_answer_is_always_that_of_the_materialized_graph():
    counts = Counter()
    limits = settings(
        max_examples=5,
        stateful_step_count=14,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    # Hypothesis also draws on the constants of imported modules, so its seed promises no step.
    tour = machine(counts)()
    tour.start(0)
    for step in (lambda: tour.add_file(True), tour.edit_file, tour.refresh, tour.cycle):
        step()
        tour.answers_are_the_graphs()
    tour.teardown()
    run_state_machine_as_test(seed(3)(machine(counts)), settings=limits)
    assert min(counts["kept"], counts["sources"]) > 30
    assert min(counts["cycles"], counts["incremental"], counts["full"]) > 0
