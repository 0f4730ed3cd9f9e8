"""All that matching learns of a query's constants. A cached plan serves other constants for which
these give the same, so that nothing else in this package may read one's value at query time.
"""

import math
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from bolster.model.datatypes import canonical
from bolster.model.parameters import key_of, observing
from bolster.model.terms import Constant, Key, Literal
from bolster.vocabulary import DATE, DATE_TIME, DECIMAL, DOUBLE, INTEGER

# The functions that cut a moment to a unit, coarsest first, and how a unit's start is written.
GRAINS = {
    "START_OF_YEAR": "-01-01T00:00:00",
    "START_OF_MONTH": "-01T00:00:00",
    "START_OF_DAY": "T00:00:00",
    "START_OF_HOUR": ":00:00",
    "START_OF_MINUTE": ":00",
}
Place = tuple[str, Decimal]  # a family of values that are in one order, and a place among them
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LARGEST = 10**15


@observing
def has_key(constant: Constant, key: Key) -> bool:
    return key_of(constant) == key


@observing
def is_canonical(constant: Constant) -> bool:
    """Whether it is spelled as mapped data spells it."""
    if not isinstance(constant, Literal):
        return True
    return canonical(constant.value, constant.tag) in (None, constant.value)


@observing
def is_within(constant: Constant, bound: Place, is_upper: bool) -> bool:
    place = place_of(constant)
    if place is None or place[0] != bound[0]:
        return False
    return place[1] <= bound[1] if is_upper else place[1] >= bound[1]


@observing
def starts(constant: Constant, grain: str) -> bool:
    """Whether it is the first moment of a unit of the grain, in UTC."""
    moment = _moment(constant)
    return moment is not None and moment.isoformat().endswith(GRAINS[grain] + "+00:00")


def _moment(constant: Constant) -> datetime | None:
    if not isinstance(constant, Literal) or constant.tag not in (DATE, DATE_TIME):
        return None
    if canonical(constant.value, constant.tag) != constant.value:
        return None
    try:
        moment = datetime.fromisoformat(constant.value)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def place_of(constant: Constant) -> Place | None:
    if not isinstance(constant, Literal):
        return None
    if moment := _moment(constant):
        is_day = constant.tag == DATE
        number = moment.toordinal() if is_day else (moment - _EPOCH) // _MICROSECOND
        return constant.tag, Decimal(number)
    if constant.tag in (INTEGER, DECIMAL, DOUBLE) and canonical(constant.value, constant.tag):
        value = Decimal(constant.value)
        if value.is_finite() and abs(value) < _LARGEST:
            return (DOUBLE if constant.tag == DOUBLE else DECIMAL), value
    return None


def widened(values: Sequence[Constant], is_upper: bool) -> Literal | None:
    """A bound well past all of the values. It is round, so that other samples often give it too."""
    places = {place_of(value) for value in values}
    families = {place and place[0] for place in places}
    if len(places) < 2 or len(families) > 1 or None in families:
        return None
    numbers = sorted(place[1] for place in places if place)
    # The fewer the samples, the less of the true span they have shown.
    margin = (numbers[-1] - numbers[0]) * (1 + Decimal(4) / (len(numbers) - 1))
    exponent = max(math.floor(math.log2(margin)), -6)
    step = Decimal(2) ** exponent
    steps = (
        math.ceil((numbers[-1] + margin) / step)
        if is_upper
        else math.floor((numbers[0] - margin) / step)
    )
    return _literal(str(families.pop()), steps * step)


def _literal(family: str, number: Decimal) -> Literal | None:
    try:
        if family == DATE:
            return Literal(date.fromordinal(int(number)).isoformat(), DATE)
        is_moment = family == DATE_TIME
        text = (_EPOCH + int(number) * _MICROSECOND).isoformat() if is_moment else f"{number:f}"
    except (ValueError, OverflowError):
        return None
    spelled = canonical(text, family)
    return Literal(spelled, family) if spelled else None
