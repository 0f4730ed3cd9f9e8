"""Checking that a wrapper's `query` is one SELECT, so that it can stand in brackets."""

import re
from functools import lru_cache
from itertools import accumulate

from bolster.errors import SourceError

_STARTS = ("SELECT", "WITH", "VALUES", "TABLE", "FROM", "(")
_REMEDY = "Give one SELECT statement. Databases are only read."


@lru_cache(maxsize=4096)
def subquery(query: str, dialect: str) -> str:
    from sqlglot import TokenType, tokenize
    from sqlglot.errors import SqlglotError

    try:
        tokens = tokenize(query, dialect)
    except SqlglotError:
        raise SourceError("the query has an open quote or comment", "Close it.") from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    kinds = [token.token_type for token in tokens]
    steps = ((kind == TokenType.L_PAREN) - (kind == TokenType.R_PAREN) for kind in kinds)
    depths = list(accumulate(steps))
    if TokenType.SEMICOLON in kinds:
        raise SourceError("the query has more than one statement", _REMEDY)
    runs_comments = dialect == "mysql" and re.search(r"/\*M?!", query)
    writes = TokenType.INTO in kinds or runs_comments or "\0" in query
    if not tokens or tokens[0].text.upper() not in _STARTS or writes:
        raise SourceError("the query is not a plain SELECT", _REMEDY)
    if min(depths) < 0 or depths[-1]:
        raise SourceError("the query's brackets do not match", "Correct it.")
    return f"({query[: tokens[-1].end + 1]}\n)"
