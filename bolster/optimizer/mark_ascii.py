"""Build an IRI with the engine's own escaping, where its keys hold only ASCII.

An IRI keeps other letters, and the SQL for that takes longer to plan than a small query to run.
"""

from collections.abc import Collection
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.model.facts import Ascii, Facts
from bolster.model.kinds import Lexical
from bolster.model.terms import Var
from bolster.model.views import Attribute, KeyedNode


def mark_ascii(plan: n.Plan, facts: Facts, shown: Collection[Var]) -> n.Plan:
    """Sound by a proof for each text key, made only for IRIs that are `shown` or joined as text."""
    if not isinstance(plan, n.Match):
        return plan

    def marked(scan: n.Scan) -> n.Scan:
        built = (
            node
            for binding in scan.bindings
            if isinstance(node := binding.term, KeyedNode)
            and (binding.variable in shown or not node.template.injective(numeric=False))
        )
        nodes = frozenset(node for node in built if _is_ascii(node, scan.wrapper, facts))
        return replace(scan, ascii=nodes) if nodes else scan

    return replace(plan, scans=tuple(map(marked, plan.scans)))


def _is_ascii(node: KeyedNode, wrapper: str, facts: Facts) -> bool:
    """False too where nothing would be gained."""
    columns = facts.tables[wrapper].columns
    keys = [key for key in node.keys if isinstance(key, Attribute) and key in columns]
    texts = [key for key in keys if isinstance(columns[key].kind, Lexical)]
    is_escaped = texts and len(keys) == len(node.keys) and not (node.blank or node.template.raw)
    return bool(is_escaped) and all(facts.holds(Ascii(wrapper, key)) for key in texts)
