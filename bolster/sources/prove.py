"""Proving that keys are unique, on the parsed values of one version of the data."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache

from bolster.algebra import nodes as n
from bolster.catalog.store import Proof
from bolster.engines.duck import Session
from bolster.model.facts import Table, Unique
from bolster.model.terms import Var
from bolster.model.views import presence
from bolster.sources.cache import digest
from bolster.sources.prepared import Progress
from bolster.sql.compiler import compile_plan


class Proofs:
    """The last proof of each claim. `record` stores new ones."""

    def __init__(self, record: Callable[[list[Proof]], None], progress: Progress) -> None:
        self._known: dict[str, Proof] = {}
        self._record, self._progress = record, progress

    def learn(self, proofs: Iterable[Proof]) -> None:
        self._known.update({proof.claim: proof for proof in proofs})

    @contextmanager
    def prover(
        self, tables: Mapping[str, Table], session: Session
    ) -> Iterator[Callable[[Unique], bool]]:
        """Answers the optimizer's questions about these versions of the tables."""
        new: list[Proof] = []

        @cache
        def holds(claim: Unique) -> bool:
            wrappers = tuple(sorted({name for name, _ in claim.producers}))
            name = digest(sorted(map(repr, claim.producers)))
            version = digest([tables[each].version for each in wrappers])
            proof = self._known.get(name)
            if proof is None or proof.version != version:
                self._progress(f"Proving the keys of {', '.join(wrappers[:3])}", 0, 1)
                new.append(
                    proof := Proof(name, version, not _repeats(claim, tables, session), wrappers)
                )
            return proof.holds

        yield holds
        if new:
            self.learn(new)
            self._record(new)


def _repeats(claim: Unique, tables: Mapping[str, Table], session: Session) -> bool:
    variables = tuple(Var(f"k{i}") for i in range(len(next(iter(claim.producers))[1])))
    scans = tuple(
        n.Scan(wrapper, tuple(map(n.Binding, variables, terms)), presence(*terms))
        for wrapper, terms in claim.producers
    )
    rows = compile_plan(n.Match(variables, scans, unique=True), tables)
    repeated = rows.select([], f"GROUP BY {', '.join(rows.columns())} HAVING count(*) > 1")
    return bool(session.row(f"SELECT EXISTS ({repeated})")[0])
