"""Numbers and dates that can be written in two ways, and what in a column tells which."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from bolster.model.wrapper import Wrapper
from bolster.sources.problems import Problem
from bolster.sql import text as sql

POINT, COMMA, DAY_FIRST, MONTH_FIRST = ".", ",", "day", "month"
OPEN = "open"  # nothing settles it, and it matters
PRESUMED = "presumed"  # nothing settles it, but the format has decimal points
# By a column's name after "number " or "date ": its form, and a file that shows it.
Found = dict[str, list[str]]

NO_VALUE = ("NA", "N/A", "#N/A", "NULL", "NONE", "NIL", r"\N", "-", "--", "?", ".")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_DAYS = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d.%m.%Y")
DAY_FIRST_FORMATS = tuple(day + clock for day in _DAYS for clock in _CLOCKS)
MONTH_FIRST_FORMATS = tuple(
    f"%m{each[2]}%d{each[5:]}" for each in DAY_FIRST_FORMATS if "." not in each
)
_SPACES = " \xa0\u202f\u2009'\u2019"
_TWO_WAYS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_REST = r"(?:,?[ T].*)?"
NUMERIC_DAY = r"\d\d?[/.-]\d\d?[/.-]\d{4}"
_LOW, _HIGH = "(?:0?[1-9]|1[0-2])", r"(?:1[3-9]|2\d|3[01])"
_SAID = {
    POINT: "a decimal point",
    COMMA: "a decimal comma",
    DAY_FIRST: "the day first",
    MONTH_FIRST: "the month first",
}


def number_pattern(mark: str, digits: str = r"\d*") -> str:
    group = "," if mark == POINT else r"\."
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{group}\d{{3}})+|(?:[{_SPACES}]\d{{3}})+)"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == POINT else ""
    return rf"[+-]?(?:{grouped}{lakhs}|{digits})(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?"


@dataclass
class Form:
    """Settles the form of one column in one file, and notes it in `found`."""

    column: str
    first: Callable[[str], str | None]  # the file of a row where a test holds
    found: Found
    elsewhere: Mapping[str, str]  # what the wrapper's other files have settled
    mark: str | None = None  # as declared
    has_points: bool = False  # the file's format suggests decimal points
    is_number: str = sql.FALSE  # true for a number that was never text, as in JSON
    doubt: str = field(default=sql.FALSE, init=False)  # true where a value was left unread

    def _settled(self, key: str, tests: Mapping[str, str]) -> str | None:
        shown = {form: file for form, test in tests.items() if (file := self.first(test))}
        if len(shown) > 1:
            return OPEN
        for form, file in shown.items():
            self.found[key] = [form, file]
        return next(iter(shown), None) or self.elsewhere.get(key)

    def number(self, text: str, is_plain: bool, is_whole: bool) -> str:
        """The text with a decimal point and no other mark. `is_plain` if it looks so already."""
        key, written = f"number {self.column}", sql.not_(self.is_number)
        fits = {mark: sql.matches(text, number_pattern(mark)) for mark in (POINT, COMMA)}
        two_ways = sql.and_(written, sql.matches(text, _TWO_WAYS))
        dotted, has_comma = f"contains({text}, '.')", f"contains({text}, ',')"
        marked = sql.and_(written, sql.or_(dotted, has_comma))
        if is_plain and not self.first(marked):
            return text
        tests = {
            mark: sql.when(marked, sql.and_(fits[mark], sql.not_(two_ways)))
            for mark in ([POINT] if is_plain else fits)
        }
        mark = self.mark or self._settled(key, tests)
        presumed = self.has_points and not is_whole
        if mark in (None, OPEN):
            self.doubt = sql.and_(two_ways, has_comma if presumed else sql.TRUE)
            is_open = self.first(sql.when(marked, self.doubt))
            if mark is None and (is_open or self.first(sql.when(marked, two_ways))):
                self.found[key] = [OPEN if is_open else PRESUMED, ""]
            mark, self.doubt = POINT, self.doubt if is_open else sql.FALSE
        elif mark == COMMA and presumed and not self.mark:
            # One stray comma must not make thousands of a column's fractions.
            groups = self.first(sql.and_(tests.get(COMMA, sql.FALSE), dotted))
            self.doubt = sql.FALSE if groups else sql.and_(two_ways, dotted)
        if is_plain and mark == POINT and self.doubt == sql.FALSE:
            return text
        other = COMMA if mark == POINT else POINT
        bare = f"translate({text}, {sql.string(mark + other + _SPACES)}, '.')"
        wrong = dotted if mark == COMMA else sql.FALSE
        branches = (self.is_number, text), (self.doubt, sql.NULL), (fits[mark], bare)
        return sql.case(*branches, (wrong, sql.NULL), otherwise=text)

    def date(self, text: str) -> str:
        """The text with the year first, where it has it last."""
        key, numeric = f"date {self.column}", sql.matches(text, NUMERIC_DAY + _REST)
        if not self.first(numeric):
            return text
        orders = {DAY_FIRST: (_HIGH, _LOW), MONTH_FIRST: (_LOW, _HIGH)}
        tests = {
            form: sql.matches(text, rf"{a}[/.-]{b}[/.-]\d{{4}}{_REST}")
            for form, (a, b) in orders.items()
        }
        form = self._settled(key, tests)
        parts = r"'^(\d+)[/.-](\d+)[/.-](\d{4}),?'"
        day, month = (
            f"regexp_replace({text}, {parts}, '{to}')" for to in (r"\3-\2-\1", r"\3-\1-\2")
        )
        if form in (None, OPEN):
            a, b = (f"TRY_CAST(regexp_extract({text}, {parts}, {i}) AS INTEGER)" for i in (1, 2))
            self.doubt = sql.and_(numeric, f"({a} <> {b})", f"(least({a}, {b}) BETWEEN 1 AND 12)")
            if form is None:
                self.found[key] = [OPEN, ""]
        respelled = month if form == MONTH_FIRST else day
        return sql.case((self.doubt, sql.NULL), (numeric, respelled), otherwise=text)


def remedy_for(column: str, is_date: bool) -> str:
    if is_date:
        return f"Set columns.{column}.formats, for example to '%d/%m/%Y' or '%m/%d/%Y'."
    return f"Set columns.{column}.decimal_mark to '.' or ','."


def agreed(wrapper: Wrapper, found: Iterable[Found]) -> tuple[dict[str, str], list[Problem]]:
    """The forms that all of a wrapper's files agree on, and a problem for each other one."""
    shown: dict[str, dict[str, str]] = {}
    for key, (form, file) in (item for each in found for item in each.items()):
        if form in _SAID:
            shown.setdefault(key, {}).setdefault(form, file)
    problems = []
    for key in (key for key, forms in shown.items() if len(forms) > 1):
        family, _, column = key.partition(" ")
        both = ", but ".join(f"{_SAID[form]} in {file}" for form, file in shown[key].items())
        remedy = remedy_for(column, family == "date") + " Give the other files their own wrapper."
        using = tuple(a.name for a, f in wrapper.attributes.items() if column in f.columns)
        filters = wrapper.where and column in wrapper.where.columns
        cause = f"column '{column}' has {both}"
        lacking = None if filters else using
        problems.append(Problem("unmatched", cause, remedy, lacking, column=column))
    return {key: min(forms) for key, forms in shown.items() if len(forms) == 1}, problems


def is_affected(found: Found, settled: Mapping[str, str]) -> bool:
    """Whether a file would be read in another way, given what other files settle."""
    return any(
        form == OPEN or (form == PRESUMED and settled[key] == COMMA)
        for key, (form, _) in found.items()
        if key in settled
    )
