"""From a URL as it is written to the one that is asked. A variable's value stays text."""

import glob
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import quote

from bolster.errors import SourceError
from bolster.variables import VARIABLE, expand

if TYPE_CHECKING:
    import httpx

_PORTS = {"http": 80, "https": 443}


def is_s3(written: str) -> bool:
    return _with_start(written)[0].lower().startswith("s3://")


def _with_start(written: str) -> tuple[str, str]:
    """The URL's start and the rest. A variable at the start is a URL, and is taken as it is."""
    if found := VARIABLE.match(written):
        return expand(found[0]), written[found.end() :]
    start = written.partition("://")[0] + "://"
    return start, written[len(start) :]


def http_url(written: str) -> "httpx.URL":
    import httpx

    url, rest = _with_start(written)
    for position, piece in enumerate(VARIABLE.split(rest)):
        if position % 2 == 0:
            url += piece
            continue
        value = expand(f"${{{piece}}}")
        after = rest.partition(f"${{{piece}}}")[2]
        in_host = not re.search("://.*[/?#]", url) and not re.match("[^/?#]*@", after)
        if value in (".", "..") or (in_host and not re.fullmatch(r"[\w.:\[\]-]+", value)):
            cause = f"the value of {piece} cannot stand there in {written}"
            raise SourceError(cause, "Correct it, or make the variable the whole start of the URL.")
        url += value if in_host else quote(value, safe="", errors="surrogateescape")
    try:
        parsed = httpx.URL(url)
        if is_http(parsed):
            return parsed
    except (httpx.InvalidURL, ValueError):
        pass
    raise SourceError(f"{written} is not an http:// or https:// URL", "Correct it.")


def is_http(url: "httpx.URL") -> bool:
    return url.scheme in _PORTS and bool(url.host) and 0 < origin(url)[2] < 2**16


def origin(url: "httpx.URL") -> tuple[str, str, int]:
    return url.scheme, url.host, _PORTS[url.scheme] if url.port is None else url.port


def s3_location(written: str) -> tuple[str, str, str]:
    """The bucket, the key, and the key as a pattern."""
    start, rest = _with_start(written)
    bucket, _, key = (start + expand(rest))[len("s3://") :].partition("/")
    if not re.fullmatch(r"\w[\w.-]*", bucket, re.ASCII) or {"", ".", ".."} & set(key.split("/")):
        remedy = "Write it as s3://BUCKET/KEY, or with a pattern as in s3://BUCKET/FOLDER/*.csv."
        raise SourceError(f"{written} does not name a bucket and a key", remedy)
    pattern = start + VARIABLE.sub(lambda found: glob.escape(expand(found[0])), rest)
    return bucket, key, pattern[len("s3://") :].partition("/")[2]


def header_value(name: str, written: str) -> str:
    value = expand(written)
    if not re.fullmatch(r"[ -~]*", value):
        cause = f"a variable in the header {name} holds a line end, or is not ASCII text"
        raise SourceError(cause, "Correct the variable.")
    return value.strip()


def is_listed(host: str, port: int | None, hosts: Iterable[str]) -> bool:
    """Whether one of `sandbox.hosts` covers it. Names are compared, and never resolved."""
    if not re.fullmatch(r"[\w.:-]+", host):  # for a database, a list of hosts or a socket
        return False
    host = (f"[{host}]" if ":" in host else host).lower()
    names = (host, f"{host}:{port}")
    return any(
        name == each or (each.startswith("*.") and name.endswith(each[1:]))
        for each in hosts
        for name in names
    )
