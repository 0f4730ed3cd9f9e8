import pytest

from bolster.errors import InvalidInput, Unsupported
from bolster.sparql import parse_query
from tests.support import needs_shared
from tests.w3c.manifests import SUITE, cases

pytestmark = needs_shared(SUITE)
CASES = [
    case
    for manifest in ("sparql10/manifest-syntax.ttl", "sparql11/manifest-sparql11-query.ttl")
    for case in cases(manifest)
    if "Syntax" in case.type
]


def test_the_whole_suite_is_found():
    assert len(CASES) == 302


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_syntax(case):
    if case.type.startswith("Positive"):
        assert parse_query(case.query, {}).form.lower() in case.query.lower()
    else:
        with pytest.raises(InvalidInput) as refusal:
            parse_query(case.query, {})
        assert not isinstance(refusal.value, Unsupported)
