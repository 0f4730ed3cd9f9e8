"""Drop the scans that the data's profile shows to be empty, and narrow what RDF files may hold."""

from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.model.facts import Facts, Table
from bolster.model.terms import Iri
from bolster.model.views import Same, Stored
from bolster.vocabulary import TYPE


def narrow_scans(plan: n.Plan, facts: Facts) -> n.Plan:
    """Sound because the profile lists every predicate, class and tag of the pinned files."""
    if not isinstance(plan, n.Match):
        return plan
    narrowed = (
        _narrow(s, facts.tables[s.wrapper]) for s in plan.scans if s.wrapper in facts.tables
    )
    scans = tuple(filter(None, narrowed))
    return replace(plan, scans=scans) if scans else n.EMPTY


def _narrow(scan: n.Scan, table: Table) -> n.Scan | None:
    fixed = {
        condition.left.position: condition.right.value
        for condition in scan.conditions
        if isinstance(condition, Same)
        and isinstance(condition.left, Stored)
        and isinstance(condition.right, Iri)
    }
    if "p" not in fixed:
        return scan
    tags = table.predicates.get(fixed["p"])
    if tags is None or (fixed["p"] == TYPE and "o" in fixed and fixed["o"] not in table.classes):
        return None
    bindings = tuple(
        replace(b, term=Stored("o", tags)) if b.term == Stored("o") else b for b in scan.bindings
    )
    return replace(scan, bindings=bindings)
