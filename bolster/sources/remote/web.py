"""Fetching over HTTP(S): an API every time, and a file only if it has changed."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import unquote

import httpx

from bolster.errors import SourceError
from bolster.model.declaration import Read
from bolster.sources.cache import digest
from bolster.sources.remote.client import Client, Reply, connect
from bolster.sources.remote.pages import Page
from bolster.sources.remote.paging import Pager, check_whole
from bolster.sources.remote.store import Download, Lease


def fetch(
    read: Read, format: str, hosts: tuple[str, ...], lease: Lease, known: Mapping[str, Download]
) -> Iterator[Download]:
    with connect(read, hosts) as client:
        if read.paginate and not read.paginate.first_only:
            for page in Pager(client, read, format, lease.draft).pages():
                yield _download(page)
        else:
            yield _single(client, read, format, lease.draft(), known.get(str(read.url)))


def _download(page: Page) -> Download:
    """It is named as the wrapper writes it, so that no name holds a variable's value."""
    path = re.sub(r"^\w+://[^/?#]*|[?#].*", "", str(page.read.url)).rstrip("/")
    return Download(str(page.path), page.name, unquote(path.rpartition("/")[2]), page.name)


def _single(
    client: Client, read: Read, format: str, draft: Path, known: Download | None
) -> Download:
    name, validators = str(read.url), known.validators if known else {}
    # A conditional GET would miss a file that an older one has replaced.
    if known and "If-Modified-Since" in validators and (head := client.head(client.url, name)):
        if _validators(head) == validators:
            return known
        validators = {}

    def conditions(url: httpx.URL) -> dict[str, str]:
        is_same = validators.get("place") == _place(url)
        return {key: value for key, value in validators.items() if is_same and key[:3] == "If-"}

    reply = client.get(client.url, name, draft, conditions)
    page = Page(draft, name, reply.headers, read, format)
    if known and reply.status == 304:
        check_whole(replace(page, headers={"Link": reply.headers.get("Link", "")}))
        return known
    if reply.headers.get("Content-Type", "").startswith("text/html") and page.is_html():
        remedy = "Give the URL of the data itself, and check that it needs no login."
        raise SourceError(f"{name} is a web page, and not {format}", remedy)
    check_whole(page)
    # An API's validators need not cover its paging, or its deleted records.
    is_api = format == "json" and not re.search(r"(?i)\.(json|gz|zip)$", client.url.path)
    return replace(_download(page), validators={} if is_api else _validators(reply))


def _place(url: httpx.URL) -> str:
    """Tags are not comparable between files. The query is left out: redirects sign theirs."""
    return digest(url.scheme, url.netloc, url.path)


def _validators(reply: Reply) -> dict[str, str]:
    headers, place = reply.headers, {"place": _place(reply.url)}
    if (tag := headers.get("ETag", "")) and tag.isascii():
        return {**place, "If-None-Match": tag}
    with suppress(KeyError, TypeError, ValueError):
        changed = headers["Last-Modified"]
        age = parsedate_to_datetime(headers["Date"]) - parsedate_to_datetime(changed)
        # It counts whole seconds, so a file this young could change again and keep its date.
        if age.total_seconds() > 1 and changed.isascii():
            return {
                **place,
                "If-Modified-Since": changed,
                "size": headers.get("Content-Length", ""),
            }
    return {}
