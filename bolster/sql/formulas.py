"""Checking the SQL expressions that wrappers hold: scalar, repeatable, and blind to other data."""

import re
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError
from sqlglot.tokenizer_core import TokenType

from bolster.errors import InvalidInput, did_you_mean
from bolster.model.wrapper import Formula

ALLOWED_FUNCTIONS = frozenset(
    """abs acos asin atan atan2 cbrt ceil ceiling cos degrees exp floor greatest isfinite isinf
    isnan least ln log log10 log2 pi pow power radians round round_even sign sin sqrt tan trunc
    cast try_cast coalesce if ifnull nullif
    ascii chr concat concat_ws contains ends_with format instr lcase left len length lower lpad
    ltrim md5 nfc_normalize position printf regexp_extract regexp_full_match regexp_matches
    regexp_replace replace reverse right rpad rtrim sha1 sha256 split_part starts_with string_split
    strip_accents strpos substr substring translate trim ucase upper url_decode url_encode
    date_add date_diff date_part date_sub date_trunc day dayname dayofweek dayofyear epoch epoch_ms
    extract hour isodow last_day make_date make_time make_timestamp minute month monthname quarter
    second strftime strptime timezone to_days to_hours to_minutes to_seconds to_timestamp
    try_strptime week year
    array_to_string json_array_length json_extract json_extract_string list_contains
    list_extract""".split()
)
# Words that may stand before a bracket and are not calls: operators, and types with a size.
_NOT_CALLS = frozenset(
    """and or not in is like ilike between case when then else from interval
    decimal numeric varchar""".split()
)
_FORBIDDEN: dict[type[exp.Expr], str] = {
    exp.Query: "a subquery",
    exp.Window: "a window function",
    exp.AggFunc: "an aggregate",
    exp.Star: "'*'",
    exp.Placeholder: "a parameter",
    exp.Parameter: "a parameter",
    exp.PositionalColumn: "a column's number",
    exp.Lambda: "a lambda",
    exp.Comprehension: "a list comprehension",
    exp.Alias: "an alias",
    exp.Command: "a statement",
}
# A column that is the first argument of one of these is passed as written, whatever it looks like.
_TAKE_TEXT = frozenset(
    """ascii contains ends_with instr lcase left len length lower lpad ltrim md5 nfc_normalize
    regexp_extract regexp_full_match regexp_matches regexp_replace replace reverse right rpad rtrim
    sha1 sha256 split_part starts_with string_split strip_accents strpos strptime substr substring
    translate trim try_strptime ucase upper url_decode url_encode""".split()
)
_TEXT_OPERATORS = (exp.Concat, exp.ConcatWs, exp.DPipe, exp.Like, exp.ILike)
_QUOTE_HINT = """Put a column name with spaces or marks in double quotes, as in '"Last Update"'."""
_MAX_LENGTH = 20_000


def parse_formula(text: str) -> Formula:
    if len(text) > _MAX_LENGTH or "\0" in text:
        raise InvalidInput(
            f"The expression is not text of at most {_MAX_LENGTH:,} characters", "Shorten it."
        )
    try:
        _check_calls(text)
        (tree,) = sqlglot.parse(text, read="duckdb")
        root = exp.Paren(this=tree)
        _check_nodes(root)
        columns, as_text = _mark_columns(root, _text_arguments(text))
        _guard_divisions(root)
        marked = root.this.sql("duckdb", comments=False, unsupported_level=ErrorLevel.RAISE)
    except (SqlglotError, ValueError, RecursionError) as error:
        raise InvalidInput(f"'{text[:200]}' is not one SQL expression", _QUOTE_HINT) from error
    pieces = re.split("\0([0-9]+)\0", marked)
    order = [int(i) for i in pieces[1::2]]
    texts = frozenset(position for position, i in enumerate(order) if i in as_text)
    return Formula(tuple(pieces[::2]), tuple(columns[i] for i in order), texts)


def _check_calls(text: str) -> None:
    """By tokens, since the tree gives a function its own name, not the one that was written."""
    for token, following in pairwise(sqlglot.tokenize(text, read="duckdb")):
        name = token.text.lower()
        is_call = following.token_type == TokenType.L_PAREN and re.search(r"\w", name)
        if is_call and name not in ALLOWED_FUNCTIONS and name not in _NOT_CALLS:
            remedy = did_you_mean(name, ALLOWED_FUNCTIONS, "Use one from the wrapper reference.")
            raise InvalidInput(f"The function '{token.text}' is not allowed in a wrapper", remedy)


def _check_nodes(root: exp.Paren) -> None:
    if isinstance(root.this, exp.Alias):
        raise ValueError("two words, which are likely one column's name")
    for kind, description in _FORBIDDEN.items():
        if root.find(kind):
            remedy = "Write one scalar expression over the row's columns."
            raise InvalidInput(f"An expression in a wrapper cannot use {description}", remedy)
    # These are calls with no brackets, such as current_date.
    for node in root.find_all(exp.Func):
        if node.key.startswith(("current", "localtime", "session")):
            cause = f"An expression in a wrapper cannot use {node.sql('duckdb').lower()}"
            raise InvalidInput(cause, "If it names a column, put it in double quotes.")
    if not isinstance(root.this, exp.Condition | exp.Interval | exp.AtTimeZone):
        raise ValueError("not an expression")


def _text_arguments(text: str) -> set[int]:
    """Where each lone first argument of a text function starts; if nested, its last name."""
    tokens, found = sqlglot.tokenize(text, read="duckdb"), set()
    kinds = [*(each.token_type for each in tokens), None, None]
    for i, (name, bracket) in enumerate(pairwise(tokens)):
        if name.text.lower() in _TAKE_TEXT and bracket.token_type == TokenType.L_PAREN:
            last = i + 2
            while kinds[last + 1] == TokenType.DOT:
                last += 2
            if kinds[last + 1] in (TokenType.COMMA, TokenType.R_PAREN):
                found.add(tokens[last].start)
    return found


def _is_text(column: exp.Column, text_arguments: set[int]) -> bool:
    parent = column.parent
    is_cast = isinstance(parent, exp.Cast) and parent.to.is_type(*exp.DataType.TEXT_TYPES)
    is_argument = column.this.meta.get("start") in text_arguments
    return is_cast or is_argument or isinstance(parent, _TEXT_OPERATORS)


def _mark_columns(root: exp.Paren, text_arguments: set[int]) -> tuple[list[str], set[int]]:
    """Puts a numbered mark in each column's place. Gives their names, and those taken as text."""
    columns, as_text = [], set()
    for i, column in enumerate(list(root.find_all(exp.Column))):
        name, *fields = (part.name for part in column.parts)
        columns.append(name)
        if _is_text(column, text_arguments):
            as_text.add(i)
        marker: exp.Expr = exp.Var(this=f"\0{i}\0")
        for field in fields:
            marker = exp.Dot(this=marker, expression=exp.to_identifier(field, quoted=True))
        column.replace(marker)
    return columns, as_text


def _guard_divisions(root: exp.Paren) -> None:
    for division in list(root.find_all(exp.Div, exp.IntDiv, exp.Mod)):
        divisor = exp.Nullif(this=division.expression, expression=exp.Literal.number(0))
        division.set("expression", divisor)
