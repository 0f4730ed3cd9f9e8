"""Lengths of time as people write them."""

import re
import time
from contextlib import suppress
from decimal import Decimal

from bolster.errors import InvalidInput, did_you_mean

SECOND = 1_000_000  # microseconds
_NAMES = {
    7 * 86_400 * SECOND: ("week", "w"),
    86_400 * SECOND: ("day", "d"),
    3600 * SECOND: ("hour", "h"),
    60 * SECOND: ("minute", "min", "mins", "m"),
    SECOND: ("second", "sec", "secs", "s"),
    1000: ("millisecond", "ms"),
    1: ("microsecond", "us"),
}
UNITS = {name: size for size, names in _NAMES.items() for name in (*names, names[0] + "s")}
_LONGEST = 100 * 366 * 86_400 * SECOND
_AMOUNT = r"\d{1,20}(?:\.\d{0,40})?|\.\d{1,40}"
_PART = rf"({_AMOUNT})\s*([A-Za-z]+)\s*"
_EXAMPLES = "Write a number and a unit, such as 500 ms, 30 s, 5 minutes, 2 hours or 7 days."


def now() -> int:
    """In microseconds since the epoch, as events' times are."""
    return time.time_ns() // 1000


def parse_duration(text: str) -> int:
    """The microseconds of `5 minutes`, `1.5h` or `1h 30min`."""
    if (text := text.strip()) == "0":
        return 0
    if (total := _microseconds(text)) > _LONGEST:
        raise InvalidInput(f"'{text[:80]}' is over 100 years", "Shorten it.")
    return int(total)


def seconds_of(given: object) -> float:
    """Validates a key of a wrapper or of the settings, where a bare number counts seconds."""
    if isinstance(given, str):
        if re.fullmatch(_AMOUNT, text := given.strip()):
            return float(text)
        # Who keeps events for 6M means months, and would lose them after six minutes.
        if not re.search(r"[\d.\s]M(?![A-Za-z])", text):
            with suppress(InvalidInput):
                return float(_microseconds(text) / SECOND)
    elif isinstance(given, int | float) and not isinstance(given, bool) and given >= 0:
        return given
    raise ValueError("Give seconds, or a number and a unit as in 30s, 5m, 2h or 7d")


def _microseconds(text: str) -> Decimal:
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise InvalidInput(f"'{text[:80]}' is not a length of time", _EXAMPLES)
    total = Decimal(0)
    for amount, unit in re.findall(_PART, text):
        if unit.lower() not in UNITS:
            raise InvalidInput(f"'{unit}' is no unit of time", did_you_mean(unit, UNITS, _EXAMPLES))
        total += Decimal(amount) * UNITS[unit.lower()]
    return total
