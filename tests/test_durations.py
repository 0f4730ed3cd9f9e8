"""A length of time means the same in a rule, a wrapper and the settings."""

import math

import pytest
from pydantic import ValidationError

from bolster.durations import parse_duration
from bolster.errors import InvalidInput
from bolster.model.url_keys import UrlKeys
from bolster.settings.streams import Streams


def max_age(given):
    return UrlKeys(url="http://api.example", max_age=given).max_age


def retention(given):
    return Streams(retention=given).retention


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("30s", 30),
        ("5m", 300),
        ("5 m", 300),
        ("1.5h", 5400),
        (".5h", 1800),
        ("30d", 2_592_000),
        ("250 ms", 0.25),
        ("1h 30min", 5400),
        ("2 Weeks", 1_209_600),
    ],
)
def test_one_meaning_everywhere(text, seconds):
    assert parse_duration(text) / 10**6 == max_age(text) == retention(text) == seconds


@pytest.mark.parametrize("given", [90, 0.001, "90", "0.5"])
def test_a_bare_number_counts_seconds_except_in_a_rule(given):
    assert max_age(given) == retention(given) == float(given)
    with pytest.raises(InvalidInput, match="not a length of time"):
        parse_duration(str(given))


def test_only_a_rule_is_held_to_100_years():
    assert max_age("99999d") == retention("99999d") == 8_639_913_600
    assert retention(math.inf) == math.inf
    with pytest.raises(InvalidInput, match="over 100 years"):
        parse_duration("99999d")
    with pytest.raises(ValidationError):
        max_age(math.inf)


@pytest.mark.parametrize("given", ["soon", "", "6M", "6 months", "-1s", -1, math.nan, False, [1]])
def test_what_is_no_length_or_may_mean_months_is_refused(given):
    for key in (max_age, retention):
        with pytest.raises(ValidationError, match="as in 30s, 5m"):
            key(given)
