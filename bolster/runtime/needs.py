"""What a plan needs of each source, and whether the sources can give it."""

from collections.abc import Mapping
from pathlib import Path

from bolster.algebra import nodes as n
from bolster.algebra.traverse import scans
from bolster.model.facts import Table
from bolster.model.release import Release
from bolster.sources.prepared import Prepared

Needs = Mapping[str, frozenset[str]]  # the attributes that are read, by wrapper


def needs_of(plan: n.Plan) -> Needs:
    needs: dict[str, set[str]] = {}
    for scan in scans(plan):
        needs.setdefault(scan.wrapper, set()).update(a.name for a in scan.attributes())
    return {wrapper: frozenset(names) for wrapper, names in sorted(needs.items())}


def left_out(
    release: Release, needs: Needs, prepared: Mapping[str, Prepared], partial: bool
) -> tuple[str, ...]:
    """What the answer will lack. Raises the first such problem that nobody agreed to skip."""
    notes = []
    for name, attributes in needs.items():
        for problem in prepared[name].problems:
            if problem.attributes is None or not attributes.isdisjoint(problem.attributes):
                error = problem.error(release.wrappers[name])
                if not (partial or problem.skipped_by(release.wrappers[name])):
                    raise error
                notes.append(error.cause)
    return tuple(notes)


def tables_of(prepared: Mapping[str, Prepared]) -> dict[str, Table]:
    return {name: each.table for name, each in prepared.items() if each.table}


def folders_of(prepared: Mapping[str, Prepared]) -> set[Path]:
    return {folder for each in prepared.values() for folder in each.folders}
