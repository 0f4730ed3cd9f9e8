"""The XSD datatypes: their lexical spaces, and the canonical forms of those held as values."""

import math
import re
import struct
from datetime import date, datetime
from decimal import Decimal

from bolster.model.terms import ABSOLUTE_IRI, LANGUAGE
from bolster.vocabulary import (
    BOL,
    BOOLEAN,
    DATE,
    DATE_TIME,
    DECIMAL,
    DOUBLE,
    FLOAT,
    INTEGER,
    STRING,
    TIME,
    XSD,
)

MAX_DIGITS = 38  # of an exact number, in the engine


def _signed(bits: int) -> tuple[int, int]:
    return -(2 ** (bits - 1)), 2 ** (bits - 1) - 1


INTEGER_BOUNDS: dict[str, tuple[int | None, int | None]] = {
    INTEGER: (None, None),
    XSD + "long": _signed(64),
    XSD + "int": _signed(32),
    XSD + "short": _signed(16),
    XSD + "byte": _signed(8),
    XSD + "unsignedLong": (0, 2**64 - 1),
    XSD + "unsignedInt": (0, 2**32 - 1),
    XSD + "unsignedShort": (0, 2**16 - 1),
    XSD + "unsignedByte": (0, 2**8 - 1),
    XSD + "nonNegativeInteger": (0, None),
    XSD + "positiveInteger": (1, None),
    XSD + "nonPositiveInteger": (None, 0),
    XSD + "negativeInteger": (None, -1),
}
NUMERIC = (INTEGER, DECIMAL, FLOAT, DOUBLE)  # in the order of type promotion
DURATIONS = (XSD + "duration", XSD + "dayTimeDuration", XSD + "yearMonthDuration")

# These are read by Python and by the engine (RE2), so they keep to what both share.
ZONE = r"(?:Z|[+-](?:(?:0[0-9]|1[0-3]):[0-5][0-9]|14:00))"
_YEAR = r"-?(?:[0-9]{4}|[1-9][0-9]{4,})"
_MONTH = _YEAR + r"-(?:0[1-9]|1[0-2])"
_DAY = _MONTH + r"-[0-3][0-9]"
_CLOCK = r"(?:(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?|24:00:00(?:\.0+)?)"
_DECIMAL = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
SCIENTIFIC = _DECIMAL + r"(?:[eE][+-]?[0-9]+)?"
_MONTHS = r"(?:[0-9]+Y)?(?:[0-9]+M)?"
_SECONDS = r"(?:[0-9]+D)?(?:T(?:[0-9]+H)?(?:[0-9]+M)?(?:[0-9]+(?:\.[0-9]+)?S)?)?"
# What a column is checked as, when it holds whole IRIs or language tags.
IRI_TEXT, LANGUAGE_TEXT = BOL + "iri", BOL + "language"
LEXICAL_SPACE: dict[str, str] = {
    IRI_TEXT: ABSOLUTE_IRI,
    LANGUAGE_TEXT: LANGUAGE,
    **dict.fromkeys(INTEGER_BOUNDS, r"[+-]?[0-9]+"),
    **dict.fromkeys((FLOAT, DOUBLE), SCIENTIFIC + "|[+-]?INF|NaN"),
    DECIMAL: _DECIMAL,
    BOOLEAN: "true|false|1|0",
    DATE: f"{_DAY}{ZONE}?",
    DATE_TIME: f"{_DAY}T{_CLOCK}{ZONE}?",
    TIME: f"{_CLOCK}{ZONE}?",
    XSD + "gYear": f"{_YEAR}{ZONE}?",
    XSD + "gYearMonth": f"{_MONTH}{ZONE}?",
    XSD + "duration": f"-?P{_MONTHS}{_SECONDS}",
    XSD + "dayTimeDuration": f"-?P{_SECONDS}",
    XSD + "yearMonthDuration": f"-?P{_MONTHS}",
}

# Datatypes that mapped columns hold as engine values. All others are held as text.
NATIVE = frozenset({*INTEGER_BOUNDS, *NUMERIC, BOOLEAN, DATE, DATE_TIME})

# The names that a wrapper's `columns` may give as a `type`.
COLUMN_TYPES = {
    name.removeprefix(XSD): name
    for name in (STRING, INTEGER, DECIMAL, DOUBLE, BOOLEAN, DATE, DATE_TIME)
}


def primitive(datatype: str) -> str:
    """xsd:integer for the types derived from it; any other datatype is its own."""
    return INTEGER if datatype in INTEGER_BOUNDS else datatype


def canonical(text: str, datatype: str) -> str | None:
    """How Bolster spells this value, or None if no engine value can stand for it."""
    if datatype not in NATIVE or not re.fullmatch(LEXICAL_SPACE[datatype], text):
        return None
    if datatype == BOOLEAN:
        return "true" if text in ("true", "1") else "false"
    if datatype in (FLOAT, DOUBLE):
        return _floating(float(text), single=datatype == FLOAT)
    if datatype in (DATE, DATE_TIME):
        return _temporal(text, datatype)
    return _exact(text, datatype)


def precision(number: str) -> tuple[int, int]:
    """The digits before and after the point of a canonical integer or decimal."""
    whole, _, fraction = number.lstrip("-").partition(".")
    return len(whole), len(fraction)


def _exact(text: str, datatype: str) -> str | None:
    value = Decimal(text)
    low, high = INTEGER_BOUNDS.get(datatype, (None, None))
    if (low is not None and value < low) or (high is not None and value > high):
        return None
    plain = f"{value:f}" if value else "0"
    plain = plain.rstrip("0").rstrip(".") if "." in plain else plain
    return plain if sum(precision(plain)) <= MAX_DIGITS else None


def _floating(value: float, single: bool) -> str:
    if single and math.isfinite(value):
        value = _shortest_single(value)
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"
    mantissa, _, exponent = repr(value).partition("e")
    if not exponent:
        return mantissa.removesuffix(".0")
    return f"{mantissa}{'' if '.' in mantissa else '.0'}E{int(exponent)}"


def _shortest_single(value: float) -> float:
    """The shortest decimal that names the same 32-bit float."""
    try:
        bits = struct.pack("<f", value)
    except OverflowError:
        return math.copysign(math.inf, value)
    (rounded,) = struct.unpack("<f", bits)
    spellings = (float(f"{rounded:.{digits}e}") for digits in range(9))
    return next(x for x in spellings if abs(x) < 3.4028236e38 and struct.pack("<f", x) == bits)


def _temporal(text: str, datatype: str) -> str | None:
    try:
        if datatype == DATE:
            return date.fromisoformat(text).isoformat() if len(text) == len("2000-01-01") else None
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    if re.search(r"\.[0-9]{6}[0-9]*[1-9]", text):
        return None
    spelled = moment.isoformat(timespec="microseconds")
    seconds, fraction, zone = spelled[:19], spelled[19:26], spelled[26:]
    return seconds + fraction.rstrip("0").rstrip(".") + zone.replace("+00:00", "Z")


_WIDER = {
    INTEGER: (DECIMAL, DOUBLE),
    DECIMAL: (DOUBLE, FLOAT),
    DOUBLE: (DECIMAL,),
    FLOAT: (DOUBLE,),
    DATE: (DATE_TIME,),
}


def holds(range: str, datatype: str) -> bool:
    """Whether a feature of that range is a natural home for a column of the datatype."""
    return primitive(range) in (datatype, *_WIDER.get(datatype, ()))
