"""What SPARQL needs and DuckDB lacks, as functions on Arrow arrays."""

import hashlib
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from bolster.errors import InvalidInput, Unsupported
from bolster.model.terms import resolve
from bolster.sql import regex

_DECIMAL = "DECIMAL(38, 18)"


def _in_256_bits(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        # One digit fewer on the left keeps the working within Arrow's 76.
        result = operation(a.cast(pa.decimal256(37, 18)), b.cast(pa.decimal256(38, 18)))
        return pc.round(result, 18).cast(pa.decimal128(38, 18))

    return apply


def _for_each_value(function: Callable[[str], str]) -> Callable[[Any], Any]:
    """Where there is no kernel: one Python call for each distinct value of a batch."""

    def apply(texts: Any) -> Any:
        encoded = texts.combine_chunks().dictionary_encode()
        results = [function(text) for text in encoded.dictionary.to_pylist()]
        return pa.array(results, pa.string()).take(encoded.indices)

    return apply


def _for_each_row(function: Callable[..., str | None]) -> Callable[..., Any]:
    @lru_cache(maxsize=1024)
    def one(*texts: str | None) -> str | None:
        try:
            return None if None in texts else function(*texts)
        except Unsupported:
            raise
        except InvalidInput:
            return None  # in SPARQL, a bad pattern in the data is an error of that row alone

    @wraps(function)  # the engine counts the parameters
    def apply(*arrays: Any) -> Any:
        return pa.array(map(one, *(array.to_pylist() for array in arrays)), pa.string())

    return apply


def register(connection: Any) -> None:
    def add(name: str, function: Callable[..., Any], types: list[str], **options: str) -> None:
        signature = list(map(duckdb.sqltype, types))
        connection.create_function(
            f"bolster_{name}", function, signature, signature[0], type="arrow", **options
        )

    add("multiply", _in_256_bits(pc.multiply), [_DECIMAL] * 2)
    add("divide", _in_256_bits(pc.divide), [_DECIMAL] * 2)
    add("upper", _for_each_value(str.upper), ["VARCHAR"])
    add("lower", _for_each_value(str.lower), ["VARCHAR"])
    add("sha384", _for_each_value(lambda x: hashlib.sha384(x.encode()).hexdigest()), ["VARCHAR"])
    add("sha512", _for_each_value(lambda x: hashlib.sha512(x.encode()).hexdigest()), ["VARCHAR"])
    for name, function, arity in (
        ("regex", regex.translate, 2),
        ("replacement", regex.translate_replacement, 3),
        ("resolve", resolve, 2),
    ):
        add(name, _for_each_row(function), ["VARCHAR"] * arity, null_handling="special")
