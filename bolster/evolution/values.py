"""From examples of the values that do not parse, to the rule that reads them."""

import re
from collections.abc import Sequence
from datetime import datetime

from bolster.evolution.plans import VALUE, Plan
from bolster.model.datatypes import COLUMN_TYPES, NUMERIC, primitive
from bolster.model.ontology import Ontology
from bolster.model.terms import Iri
from bolster.model.wrapper import Wrapper
from bolster.sources.forms import DAY_FIRST_FORMATS, MONTH_FIRST_FORMATS, NO_VALUE
from bolster.sql import text as sql
from bolster.vocabulary import DATE, DATE_TIME, DECIMAL, INTEGER

_NUMBER = r"[+-]?\d[\d,]*(?:\.\d+)?"
_OTHER_DAYS = ("%Y%m%d%H%M%S", "%Y%m%dT%H%M%S", "%Y%m%d %H:%M:%S", "%d-%b-%y", "%d %b %y", "%d%b%Y")


def mend(plan: Plan, column: str, examples: Sequence[str], wrapper: Wrapper, own: str) -> bool:
    """Whether it found a way. `wrapper` met them, in the column that it calls `own`."""
    texts = sorted({each.strip() for each in examples})
    markers = [each for each in texts if each.upper() in NO_VALUE]
    rest, rules = (
        [each for each in texts if each not in markers],
        wrapper.declaration.columns.get(own),
    )
    if markers:
        plan.rule(column, values={**(rules.values if rules else {}), **dict.fromkeys(markers)})
        plan.steps.append(f"take {' and '.join(map(repr, markers))} in '{own}' for no value")
        plan.sure = False
    datatype = datatype_of(wrapper, own)
    if not rest or datatype is None:
        return bool(markers)
    if datatype in (DATE, DATE_TIME):
        known = (rules and rules.formats) or wrapper.declaration.read.date_format
        return _epoch(plan, column, rest) or _formats(plan, column, rest, known) or bool(markers)
    return (primitive(datatype) in NUMERIC and _without_unit(plan, column, rest)) or bool(markers)


def datatype_of(wrapper: Wrapper, column: str) -> str | None:
    rules = wrapper.declaration.columns.get(column)
    ranges = (
        a.datatype for a, f in wrapper.attributes.items() if f.column == column and a.datatype
    )
    declared = COLUMN_TYPES[rules.type] if rules and rules.type else None
    return declared or next(ranges, None) or wrapper.survey.types.get(column)


def _reads(format: str, text: str) -> bool:
    try:
        return datetime.strptime(text, format).year >= 1000
    except ValueError:
        return False


def _formats(plan: Plan, column: str, texts: list[str], known: Sequence[str]) -> bool:
    """Day and month are never guessed: the values settle them, or else the formats in use do."""
    fitting = {}
    for start, options in (
        ("%d", DAY_FIRST_FORMATS),
        ("%m", MONTH_FIRST_FORMATS),
        ("", _OTHER_DAYS),
    ):
        used = [next((each for each in options if _reads(each, text)), "") for text in texts]
        if all(used):
            fitting[start] = list(dict.fromkeys(used))
    habits = {each[:2] for each in known if re.match("%[dm].%[dm]", each)}
    if len(fitting) > 1:
        fitting = {start: each for start, each in fitting.items() if {start} == habits}
    if len(fitting) != 1:
        return False
    ((start, formats),) = fitting.items()
    if start and habits - {start}:  # the old formats would misread 03/04
        known, plan.by_name, plan.sure = (), True, False
    plan.rule(column, formats=list(dict.fromkeys((*known, *formats))))
    plan.steps.append(f"read '{column}' as {' or '.join(formats)}")
    plan.sure &= not any("%y" in each for each in formats)
    return True


def _epoch(plan: Plan, column: str, texts: list[str]) -> bool:
    for unit, digits, function in (
        ("seconds", 10, "to_timestamp"),
        ("milliseconds", 13, "epoch_ms"),
    ):
        if all(re.fullmatch(rf"[12]\d{{{digits - 1}}}", each) for each in texts):
            plan.converted[column] = f"{function}({VALUE})"
            plan.rule(column, type="integer")
            plan.steps.append(f"read '{column}' as {unit} since 1970, in UTC")
            plan.sure, plan.by_name = False, True
            return True
    return False


def _without_unit(plan: Plan, column: str, texts: list[str]) -> bool:
    """One sign or unit, as in $3.50 or 12 kg. Of two, neither may be dropped."""
    found = [re.fullmatch(rf"([^\w.,+-]*|[A-Z]{{3}} ){_NUMBER}([^\d.,]*)", each) for each in texts]
    marks = {(each[1].strip(), each[2].strip()) if each else None for each in found}
    if (
        len(marks) > 1
        or not (mark := marks.pop())
        or not any(mark)
        or re.fullmatch("[kKMB]", mark[1])
    ):
        return False
    dropped = list(filter(None, mark))
    grouped = [each for each in texts if "," in each]
    if grouped and not all(re.search(r"\d(,\d{3})+\.\d", each) for each in grouped):
        return False
    value = VALUE
    for each in (*dropped, *[","] * bool(grouped)):
        value = f"replace({value}, {sql.string(each)}, '')"
    plan.converted[column] = value
    plan.steps.append(f"drop {' and '.join(map(repr, dropped))} from '{column}'")
    plan.sure = False
    return True


def widen(
    plan: Plan, column: str, examples: Sequence[str], wrapper: Wrapper, own: str, ontology: Ontology
) -> bool:
    """Fractions have come into a column of whole numbers."""
    datatype = datatype_of(wrapper, own)
    is_decimal = all(re.fullmatch(r"\s*[+-]?\d*\.\d+\s*", each) for each in examples)
    if not (is_decimal and datatype and primitive(datatype) == INTEGER):
        return False
    plain = {a for a, f in wrapper.attributes.items() if f.column == own and a.datatype}
    predicates = (atom.predicate for atom in wrapper.stated if atom.object in plain)
    features = [each.value for each in predicates if isinstance(each, Iri)]
    if any(each in key.features for each in features for key in ontology.keys.values()):
        return False
    features = [each for each in features if ontology.features.get(each)]
    plan.ranges |= dict.fromkeys(features, DECIMAL)
    if not features or own in wrapper.survey.types or own in wrapper.declaration.columns:
        plan.rule(column, type="decimal")
    plan.steps.append(f"read '{column}' as decimal")
    plan.steps += (f"widen {ontology.short(each)} to xsd:decimal" for each in features)
    plan.sure = False
    return True
