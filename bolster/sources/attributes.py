"""A wrapper's attributes and filter as SQL over one file's columns, each with its checks."""

import re
from collections.abc import Mapping
from dataclasses import replace

from bolster.errors import EngineError, SourceError, did_you_mean
from bolster.model.fields import root_of
from bolster.model.kinds import Lexical
from bolster.model.ontology import shorten
from bolster.model.views import Attribute
from bolster.model.wrapper import Formula
from bolster.sources.checks import Check, Value
from bolster.sources.columns import Cleaned, Columns
from bolster.sources.forms import remedy_for
from bolster.sources.parse import NESTED, is_blank, natural_datatype
from bolster.sources.problems import Problem
from bolster.sources.raw import Raw, Reading, loose
from bolster.sql import text as sql
from bolster.sql.spelling import NO_ZONE, sql_types
from bolster.vocabulary import (
    BOOLEAN,
    DATE,
    DATE_TIME,
    DECIMAL,
    DOUBLE,
    INTEGER,
    PREFIXES,
    STRING,
    TIME,
)

# Text that a declared type accepts, but that would have ruled out the same type as a guess.
_BELIES_GUESS = {
    **dict.fromkeys((INTEGER, DECIMAL, DOUBLE), r"\W*0\d.*|\s*\+.*"),
    BOOLEAN: r"(?i)\W*(t|f|y|n|yes|no|0|1)\W*",
}
_YEAR_LAST = (
    r"\s*(\d\d?[/.-]\d\d?[/.-]|(\pL+, )?\d\d?[ -]\pL{3,}[ -]|\pL{3,} \d\d?,? )"
    r"(\d\d){1,2}([ ,T].*)?"
)
_TWO_WAYS = ", and the column does not settle which way to read that"


class Unfit(SourceError):
    """An expression cannot be computed for this file at all."""

    missing: str | None = None  # the column, if that is why

    def problem(self, file: str, lacking: tuple[str, ...] | None) -> Problem:
        return Problem("unfit", self.cause, self.remedy, lacking, column=self.missing, file=file)


class Attributes:
    def __init__(self, reading: Reading, raw: Raw, types: Mapping[str, str]) -> None:
        """`types` are those found for the columns that declare none."""
        self._header, self._types = raw.header, types
        self._wrapper, self._name = reading.wrapper, reading.file.name
        self._columns = Columns(reading, raw)
        self.layers, self.forms = self._columns.layers, self._columns.forms

    def filter(self) -> Value | None:
        wrapper = self._wrapper
        if wrapper.where is None:
            return None
        value = self.computed(wrapper.where, "`where`", wrapper.declaration.where)
        if value.type not in ("BOOLEAN", '"NULL"'):
            place = f"{wrapper.file}, line {wrapper.lines['where',]}"
            raise Unfit(f"{place}: `where` is not true or false", "Write a comparison.")
        return replace(value, sql=f"COALESCE({value.sql}, false)")

    def value(self, attribute: Attribute) -> Value:
        written = self._wrapper.declaration.attributes.get(attribute.name)
        value = self.value_of(attribute, self._wrapper.attributes[attribute], written)
        rule = self._wrapper.declaration.dedupe
        if rule and attribute in self._wrapper.dedupe[len(rule.by) : -1]:
            return _sortable(value, attribute.name)
        return value

    def value_of(
        self, attribute: Attribute, formula: Formula | None = None, written: str | None = None
    ) -> Value:
        """With no formula, of the column of its name."""
        formula, datatype = formula or Formula.of_column(attribute.name), attribute.datatype
        name = formula.column
        if name is None:
            what = f"attribute '{attribute.name}'"
            value = self.computed(formula, what, written)
            return self._converted(value, datatype or natural_datatype(value.type), what)
        self.require(name, written)
        own = self._columns.declared_type(name)
        if own and datatype and own != datatype:
            return self._converted(self._column(name, own), datatype, f"column '{name}'")
        return self._column(name, datatype or own)

    def require(self, name: str, written: str | None = None) -> None:
        if not self._columns.is_missing(name):
            return
        names, file = self._header.names, self._wrapper.file
        if written and loose(written) in map(loose, names):
            remedy = f"""In {file}, quote the name twice: '"{written}"'."""
        elif root_of(name) != name and (root_of(name) in (*names, *self._wrapper.entries)):
            remedy = f"No '{root_of(name)}' has that field. Correct {file}, or mark it optional."
        elif name in self._wrapper.declaration.attributes and written != name:
            remedy = "An expression sees the source's columns, not the wrapper's attributes."
        else:
            remedy = (
                did_you_mean(name, names, f"It has: {', '.join(names[:30]) or 'none'}.")
                + f" Correct {file}, mark the column optional,"
                + " or add a wrapper for the file's schema version."
                + " If the source has changed, `bolster check` may have the fix."
            )
        unfit = Unfit(f"{self._name} has no column '{name}'", remedy)
        unfit.missing = name
        raise unfit

    def _column(self, name: str, datatype: str | None) -> Value:
        """With no `datatype`, it is read as the one that was found at registration."""
        cleaned, what = self._columns.cleaned(name), f"column '{name}'"
        if datatype is not None:
            return self._parsed(cleaned, datatype, what, name)
        guess = self._types.get(name, STRING)
        if guess in _BELIES_GUESS and cleaned.type == "VARCHAR":
            belies = f"COALESCE({sql.matches(cleaned.value, _BELIES_GUESS[guess])}, false)"
            cleaned = replace(cleaned, refused=sql.or_(cleaned.refused, belies))
        value = self._parsed(cleaned, guess, what, name)
        remedy = (
            "The column got that type when the wrapper was registered. "
            f"Correct the value, set columns.{name}.type, or set on_bad_value: skip."
        )
        checks = tuple(
            c if c.after == _TWO_WAYS else replace(c, remedy=remedy) for c in value.checks
        )
        return value if guess in (STRING, NESTED) else replace(value, checks=checks)

    def _converted(self, value: Value, datatype: str, what: str) -> Value:
        cleaned = Cleaned(value.sql, value.type)
        if value.parsed:
            cleaned = Cleaned(value.parsed.text(), "VARCHAR")
        elif value.type == "JSON":
            nested = f"COALESCE(json_type({value.sql}) IN ('ARRAY', 'OBJECT'), false)"
            cleaned = Cleaned(f"({value.sql} ->> '$')", "VARCHAR", nested)
        if cleaned.type == "VARCHAR":
            filled = sql.when(sql.not_(is_blank(cleaned.value)), cleaned.value)
            cleaned = replace(cleaned, value=self.layers.share(filled))
        result = self._parsed(cleaned, datatype, what, None)
        return replace(result, checks=value.checks + result.checks)

    def _parsed(self, cleaned: Cleaned, datatype: str, what: str, column: str | None) -> Value:
        datatype = STRING if datatype == NESTED else datatype
        scalar = self.layers.share(sql.when(sql.not_(cleaned.refused), cleaned.value))
        parser = self._columns.parser(column)
        parsed = parser.parse(scalar, cleaned.type, datatype)
        parsed = replace(parsed, columns=tuple(map(self.layers.share, parsed.columns)))
        value, sql_type = parsed.columns[0], sql_types(parsed.kind)[0]
        if value == cleaned.value:
            return Value(value, sql_type, (), parsed)
        failed = sql.and_(sql.not_null(cleaned.value), sql.is_null(value))
        wanted = f"a valid {shorten(datatype, PREFIXES)}"
        after = f", which is not {'a single value' if datatype == STRING else wanted}"
        remedy = f"Correct it, {_advice(datatype, column)}or set on_bad_value: skip."
        if datatype == STRING and column:
            remedy = "Add a list to `unnest`, name an object's field, or set on_bad_value: skip."
        check = Check("bad_value", failed, f"{what} has ", cleaned.value, after, remedy, column)
        if not (column and parser.form and parser.form.doubt != sql.FALSE):
            return Value(value, sql_type, (check,), parsed)
        doubt = sql.coalesce(parser.form.doubt, sql.FALSE)
        remedy = remedy_for(column, datatype in (DATE, DATE_TIME))
        doubtful = replace(check, failed=doubt, after=_TWO_WAYS, remedy=remedy)
        checks = doubtful, replace(check, failed=sql.and_(failed, sql.not_(doubt)))
        return Value(value, sql_type, checks, parsed)

    def _operand(self, name: str, as_text: bool) -> Value:
        """The column as an expression sees it."""
        declared = self._columns.declared_type(name)
        datatype = declared or self._types.get(name)
        if datatype is None:  # it has no values
            return Value(sql.NULL, '"NULL"')
        cleaned = self._columns.cleaned(name)
        if datatype == NESTED:
            return _nested(cleaned)
        rules = self._columns.rules(name)
        if (
            as_text
            and cleaned.type == "VARCHAR"
            and not (declared or rules.formats or rules.decimal_mark)
        ):
            return self._column(name, STRING)
        value = self._column(name, declared)
        sql_type = self._operand_type(name, value, datatype)
        return Value(sql.cast(value.sql, sql_type), sql_type, value.checks)

    def _operand_type(self, name: str, value: Value, datatype: str) -> str:
        assert value.parsed is not None
        kind, columns = value.parsed.kind, value.parsed.columns
        if datatype == DECIMAL and not isinstance(kind, Lexical):
            return f"DECIMAL(38,{kind.scale})"  # with room to multiply
        if datatype == TIME:
            return "TIME"
        if datatype != DATE_TIME:
            return value.type
        tests = [f"bool_or({columns[1]} {operator} {NO_ZONE})" for operator in ("<>", "=")]
        zoned, local = self.layers.measure(tests)
        if zoned and local:
            cause = f"{self._name}: column '{name}' has times with and without an offset"
            raise Unfit(cause, f"Set columns.{name}.timezone.")
        return "TIMESTAMP WITH TIME ZONE" if zoned else value.type

    def computed(self, formula: Formula, what: str, written: str | None = None) -> Value:
        for name in formula.columns:
            self.require(name, written)
        mentions = [(name, i in formula.as_text) for i, name in enumerate(formula.columns)]
        operands = {mention: self._operand(*mention) for mention in dict.fromkeys(mentions)}
        inputs = {name: value for (name, _), value in operands.items()}
        checks = tuple(check for each in operands.values() for check in each.checks)
        names = [self.layers.share(operands[mention].sql) for mention in mentions]
        expression = f"({formula.sql(names)})"
        sound = sql.not_(sql.or_(*(check.failed for check in checks)))
        # In a struct, so that one evaluation tells an error from a null.
        attempt = self.layers.share(f"TRY({{'value': {expression}}})")
        value = self.layers.share(sql.when(sound, f"struct_extract({attempt}, 'value')"))
        try:
            sql_type = self.layers.type_of(value)
        except EngineError as error:
            seen = "".join(f" Here {name} is {each.type}." for name, each in inputs.items())
            cause = f"{what} cannot be computed for {self._name}: {_without_sql(error.cause)}"
            raise Unfit(cause, f"Correct it, or declare its columns' types.{seen}") from error
        texts = [sql.cast(each.sql, "VARCHAR") for each in inputs.values()]
        check = Check(
            "bad_value",
            sql.and_(sound, sql.is_null(attempt)),
            f"{what} cannot be computed from {', '.join(inputs)} = ",
            f"concat_ws(', ', {', '.join(texts) or sql.NULL})",
            "",
            "Correct the value or the expression, or set on_bad_value: skip.",
        )
        return Value(value, sql_type, (*checks, check))


def _sortable(value: Value, name: str) -> Value:
    """As text, a day that does not start with its year sorts in the wrong order."""
    if value.type != "VARCHAR":
        return value
    check = Check(
        "unmatched",
        f"COALESCE({sql.matches(value.sql, _YEAR_LAST)}, false)",
        f"dedupe.order_by '{name}' has ",
        value.sql,
        ", which is read as text and so does not sort as a date",
        "Give its column `formats`, and list any value that is no date in read.null_values.",
    )
    return replace(value, checks=(*value.checks, check))


def _nested(cleaned: Cleaned) -> Value:
    if cleaned.refused == sql.FALSE:
        return Value(cleaned.value, cleaned.type)
    structured = (cleaned.refused, f"TRY_CAST({cleaned.value} AS JSON)")
    return Value(sql.case(structured, otherwise=f"to_json({cleaned.value})"), "JSON")


def _without_sql(cause: str) -> str:
    return re.sub(r"\be\d+_", "a column", cause)


def _advice(datatype: str, column: str | None) -> str:
    if column is None or datatype == STRING:
        return ""
    if datatype in (DATE, DATE_TIME):
        return f"give its format in columns.{column}.formats, list it in read.null_values, "
    return f"list it in read.null_values or columns.{column}.values, convert it in attributes, "
