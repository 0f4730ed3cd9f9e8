"""The language of rules/, and its files as parts of a release."""

import pytest

from bolster.catalog.declare import declare
from bolster.catalog.rule_patterns import parse_pattern
from bolster.durations import parse_duration
from bolster.errors import BolsterWarning, Conflict, InvalidInput, NotFound
from bolster.model.patterns import Absence, Choice, Repeat, Sequence, Step, Within
from bolster.streams.detecting import job_of
from bolster.workspace.rule_checks import check_declared
from tests.streams.plant import A_AND_B, FILES, ONTOLOGY, PAIRS, opened
from tests.support import PREFIXES, rows, write

MINUTE = 60_000_000
A, B, C = (Step(name, name) for name in "ABC")
BASE = declare(
    1,
    {"ontology/main.ttl": PREFIXES + ONTOLOGY}
    | {f"wrappers/{name}": text for name, text in FILES.items() if name.endswith(".yaml")},
    None,
)


def read(text, ontology=""):
    documents = {**BASE.documents, "rules/r.yaml": text}
    documents["ontology/main.ttl"] += ontology
    release = declare(2, documents, BASE)
    check_declared(release, BASE)
    return release.declared["rules"]["r"]


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        (
            "alert if A, then no B for 5 minutes, then C three times within 15 minutes",
            Sequence((A, Absence("B", 5 * MINUTE), Within(Repeat(C, 3, 3), 15 * MINUTE))),
        ),
        (
            "Alert when A followed by not B in five minutes, THEN C thrice in fifteen minutes.",
            Sequence((A, Absence("B", 5 * MINUTE), Within(Repeat(C, 3, 3), 15 * MINUTE))),
        ),
        ("A -> B or C within a minute", Sequence((A, Within(Choice((B, C)), MINUTE)))),
        ("B or (C within 1 minute)", Choice((B, Within(C, MINUTE)))),
        ("B within 1 min or C within 2 min", Choice((Within(B, MINUTE), Within(C, 2 * MINUTE)))),
        ("A, B, then C, within an hour", Within(Sequence((A, B, C)), 60 * MINUTE, "first")),
        ("A then B all within 1 minute", Within(Sequence((A, B)), MINUTE, "first")),
        ("A more than twice, B exactly 2 times", Sequence((Repeat(A, 3), Repeat(B, 2, 2)))),
        ("A as First, A as No", Sequence((Step("First", "A"), Step("No", "A")))),
        ("A then B or C", Sequence((A, Choice((B, C))))),
        ("A B | C", Choice((Sequence((A, B)), C))),
        ("A, no B, and then C", Sequence((A, Absence("B"), C))),
        ("A+? B* C?", Sequence((Repeat(A, 1, None, False), Repeat(B, 0), Repeat(C, 0, 1)))),
        ("A{2} B{2,} C{,3}", Sequence((Repeat(A, 2, 2), Repeat(B, 2), Repeat(C, 0, 3)))),
        ("A twice, B at least 3 times", Sequence((Repeat(A, 2, 2), Repeat(B, 3)))),
        ("A 2 to 4 times, optional B", Sequence((Repeat(A, 2, 4), Repeat(B, 0, 1)))),
        ("A 2 or more times or B at most once", Choice((Repeat(A, 2), Repeat(B, 0, 1)))),
        ("(A, B) within 1h 30min", Within(Sequence((A, B)), 90 * MINUTE)),
        ("A 3 times in any two minutes", Within(Repeat(A, 3, 3), 2 * MINUTE, "first")),
        ("A as x, immediately B", Sequence((Step("x", "A"), Step("B", "B", None, "strict")))),
    ],
)
def test_patterns(text, pattern):
    assert parse_pattern(text, ["A", "B", "C"], "next", {})[0] == pattern


def test_durations():
    texts = ["0", "250ms", "1.5 minutes", "1h 1s", "2 Days"]
    assert list(map(parse_duration, texts)) == [0, 250_000, 9e7, 3_601_000_000, 172_800_000_000]


def test_a_condition_belongs_to_the_last_step_that_it_names():
    rule = read(
        A_AND_B + "pattern: A, then no A as again for 1 minute, then B within 1 minute\n"
        "where: [B.v > A.v and B.v < 9, again.v > A.v, A.v != 1]"
    )
    first, absent, last = rule.detection.pattern.parts
    assert (first.condition, absent.condition) == ("?A.v != 1", "?v > ?A.v")
    assert last.part.condition == "?B.v > ?A.v && ?B.v < 9"


THEN = A_AND_B + "pattern: A, then B within 1 minute\n"


def of_type(pattern):
    return f"window: {{count: 1}}\nevents:\n  E: '{pattern}'\n"


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (THEN + "selct: {}", 6, "Did you mean 'select'"),
        (THEN.replace(':kind "b"', ':knd "b"'), 3, "Did you mean ':kind'"),
        (THEN.replace("by: m", "by: mm"), 4, "Did you mean 'm'"),
        (A_AND_B + "pattern: A, than B", 5, "Did you mean 'then'"),
        (A_AND_B + "pattern: A and B within 1 minute", 5, "gives no order"),
        (A_AND_B + "pattern: A, no B or A, then A within 1 minute", 5, "two ways"),
        (A_AND_B + "pattern: A, then", 5, "ends after"),
        (A_AND_B + "pattern: A, then B within 5", 5, "no length of time"),
        (A_AND_B + "pattern: A, then B within 5 minuts", 5, "Did you mean 'minute"),
        (A_AND_B + "pattern: A B{3,2}", 5, "at least 3 and at most 2"),
        (A_AND_B + "pattern: A, then B", 5, "within"),
        (A_AND_B + "pattern: A twice within 1 minute", 3, "never names B"),
        (A_AND_B, 1, "either `pattern` or `window`"),
        (THEN + "where:\n- B.v > A.v\n- B.vv > 1", 8, "Did you mean 'v'"),
        (THEN + "where:\n- A.v > 1\n- B.v >", 8, ""),
        (THEN + "where: v > 1", 6, "names no step"),
        (THEN + "select:\n  x: A.v\n  y: NOSUCH(A.v)", 8, "NOSUCH"),
        (THEN + "select: {peak: MAX(B.v)}\nmessage: It was {peek}", 7, "Did you mean 'peak'"),
        (THEN + "after_match: to next evnt", 6, "Did you mean 'to next event'"),
        (THEN + "lateness: soon", 6, "not a length of time"),
        (A_AND_B + "window: {sliding: 1 minute}", 5, "make no window"),
        (A_AND_B + "window: {count: 2}\nwithin: 1s", 6, "goes with `pattern`"),
        ("window: {count: 1}\nevents:\n  E: |\n    ?s :kind ?k .\n    ?s a :Signl", 5, ":Signal"),
        (of_type("?s :value ?value FILTER(?valeu > 1)"), 3, "Did you mean 'value'"),
        (of_type("?s :value ?v FILTER(RAND() < 0.5)"), 3, "the same each time"),
        (of_type("?s :value ?v . ?o :state ?state"), 3, "joins the streams orders and signals"),
        (of_type("?s :value ?v . ?t :value ?w FILTER(?v < ?w)"), 3, "no one event"),
        (of_type("?s :value ?v FILTER NOT EXISTS { [] :kind ?k }"), 3, "no one event"),
        (of_type("?s :value ?v { SELECT (MAX(?w) AS ?x) { ?t :value ?w } }"), 3, "subquery"),
    ],
)
def test_mistakes_are_reported_at_their_lines(text, line, said):
    with pytest.raises(InvalidInput) as raised:
        read(text)
    assert (raised.value.file, raised.value.line) == ("rules/r.yaml", line)
    assert said in str(raised.value)


def test_only_what_a_rule_matches_is_its_identity():
    same = job_of(read(PAIRS)).identity
    reworded = PAIRS.replace(" ; ", "  ; ") + "message: Hello\nlateness: 1s # why\n"
    assert job_of(read(reworded, "@prefix more: <urn:more:> .")).identity == same
    assert job_of(read(PAIRS.replace("1 minute", "2 minutes"))).identity != same
    assert job_of(read(PAIRS.replace('"b"', '"c"'))).identity != same


@pytest.mark.slow
def test_rules_are_part_of_a_release(tmp_path):
    project = opened(tmp_path, pairs=PAIRS)
    mentioned = """SELECT DISTINCT ?term { ?r a bol:Rule ; bol:name "pairs" ;
        bol:eventType/bol:mentions ?term . ?term a owl:DatatypeProperty } ORDER BY ?term"""
    terms = [(f"http://example.org/{name}",) for name in ("id", "kind", "value")]
    assert rows(project.query(mentioned, catalog=True)) == terms

    write(tmp_path, {"rules/pairs.yaml": A_AND_B + "pattern: A, then B"})
    with pytest.warns(BolsterWarning, match="rules/pairs.yaml, line 5.*Release 1 is still in use"):
        assert project.rules()[0]["summary"] == "A, then B within 1 minute"

    assert project.save_rule("pairs", PAIRS.replace("1 minute", "2 minutes"))["release"] == 2
    assert "+pattern: A, then B within 2 minutes" in project.release(2)["diff"]
    with pytest.raises(Conflict, match=r"rules/pairs.yaml \(No wrapper would give .*:kind"):
        project.unregister("signals")
    with pytest.raises(InvalidInput, match="No stream gives such events"):
        project.save_rule("halls", of_type("?m :hall ?hall"))

    project.delete_rule("pairs")
    assert rows(project.query(mentioned, catalog=True)) == []
    with pytest.raises(NotFound):
        project.matches("pairs")
    project.rollback(1)
    assert project.rule("pairs")["text"] == PAIRS
