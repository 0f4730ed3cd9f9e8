"""Reading an API page by page. The result is every page, or an error."""

import json
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import quote, unquote

import httpx

from bolster.errors import SourceError
from bolster.model.declaration import Read
from bolster.model.url_keys import Paginate
from bolster.sources.cache import digest
from bolster.sources.remote.client import Client
from bolster.sources.remote.errors import MorePages
from bolster.sources.remote.pages import Page
from bolster.sources.remote.signs import (
    Hint,
    Total,
    as_count,
    more_flag,
    more_sign,
    plain_name,
    shortfall,
    totals,
)
from bolster.sources.remote.store import content_digest


def check_whole(page: Page) -> None:
    """For a reply that is read alone."""
    _check_succeeded(page)
    count = None if page.records is None else len(page.records)
    if not page.read.paginate and (hint := more_sign(page) or shortfall(totals(page), count, 1)):
        raise _more_pages(page, hint, "Or set paginate: first_only, to read just this reply.")


def _check_succeeded(page: Page) -> None:
    if page.reports_failure():
        remedy = "Open the URL to see it, and check read.url and read.headers."
        raise SourceError(f"{page.name} reports an error in its body", remedy)


def _more_pages(page: Page, hint: Hint, otherwise: str = "") -> MorePages:
    how = f"to {json.dumps(hint.paginate)}" if hint.paginate else "to the API's way of paging"
    cause = f"{page.name} announces more than was read ({hint.sign})"
    error = MorePages(cause, f"Set read.paginate {how}. {otherwise}".strip())
    error.paginate = hint.paginate
    return error


def with_parameter(url: httpx.URL, name: str, value: object) -> httpx.URL:
    """The other parameters stay as they are spelt."""
    pairs = filter(None, url.query.decode().split("&"))
    others = [pair for pair in pairs if unquote(pair.partition("=")[0]) != name]
    added = f"{quote(name, safe='$')}={quote(str(value), safe='', errors='replace')}"
    return url.copy_with(query="&".join([*others, added]).encode())


class Pager:
    def __init__(self, client: Client, read: Read, format: str, draft: Callable[[], Path]) -> None:
        assert read.paginate is not None
        self._client, self._read, self._format, self._draft = client, read, format, draft
        self._rules: Paginate = read.paginate
        self._counter = self._rules.page or self._rules.offset
        self._number = 0
        self._count: int | None = 0  # of the records so far, while they can be counted
        self._seen: dict[str, int] = {}
        self._totals: dict[str, Total] = {}  # the latest of each; some APIs give one only once

    def pages(self) -> Iterator[Page]:
        """Those that may have records, or else the last, so that no records is still a file."""
        url: httpx.URL | None = self._counted() if self._counter else self._client.url
        asked, page = set(), None
        while url is not None:
            asked.add(url)
            self._number += 1
            name, draft = f"{self._read.url} (page {self._number})", self._draft()
            reply = self._client.get(url, name, draft)
            if reply.status == 204 and page:
                self._check_flags(page)
                break
            page = Page(draft, name, reply.headers, self._read, self._format)
            self._take(page)
            if page.records != []:
                yield page
            url = self._following(page, reply.url)
            if url in asked and page.records == [] and self._rules.cursor:
                break  # a cursor that stands still at the end
            if url in asked:
                raise SourceError(f"{name} leads back to an earlier page", "Check read.paginate.")
            if url is not None and self._number >= self._rules.max_pages:
                remedy = "Ask for larger pages, or raise read.paginate.max_pages."
                raise SourceError(f"{self._read.url} has over {self._number:,} pages", remedy)
            if url is None:
                self._check_last(page)
        assert page is not None
        self._check_total(page)
        if self._count == 0:
            yield page

    def _take(self, page: Page) -> None:
        _check_succeeded(page)
        records = page.records
        self._totals |= totals(page)
        if records is None and (self._counter or self._rules.total or self._count):
            remedy = "Name its list of records in read.records, and check read.format."
            raise SourceError(f"{page.name} has no list of records to count", remedy)
        self._count = None if records is None or self._count is None else self._count + len(records)
        if records == []:
            return
        # Where the server names each page, equal records on two of them may be just that.
        content = digest(records) if self._counter else content_digest(page.path)
        earlier = self._seen.setdefault(content, self._number)
        if earlier != self._number and not self._rules.link_header:
            remedy = (
                "Check the parameter's name and `start` in read.paginate. "
                "If the API repeats its last page, give `total` or `more` there."
            )
            raise SourceError(f"{page.name} repeats page {earlier}", remedy)

    def _counted(self) -> httpx.URL:
        step = self._number if self._rules.page else self._count or 0
        return with_parameter(self._client.url, str(self._counter), (self._rules.start or 0) + step)

    def _following(self, page: Page, url: httpx.URL) -> httpx.URL | None:
        rules = self._rules
        if rules.more and not self._says_more(page):
            return None
        if self._counter:
            # A short page is not the end: servers cap their pages, and filter them.
            is_whole = rules.total and self._total(page) == self._count
            goes_on = page.records or (rules.page and rules.more)
            return self._counted() if goes_on and not is_whole else None
        path = rules.next or rules.cursor
        value = self._pointer(page, path) if path else page.link
        if not value:
            return None
        if rules.parameter:
            return with_parameter(self._client.url, rules.parameter, value)
        return self._client.follow(url, str(value), page.name)

    def _pointer(self, page: Page, path: str) -> object:
        value = page.value(path)
        is_fit = isinstance(value, str) or (self._rules.cursor and type(value) is int)
        if value and not is_fit:
            remedy = "In read.paginate, give the path of the link or cursor itself."
            raise SourceError(f"'{path}' in {page.name} is no link or cursor", remedy)
        if value is None and self._number == 1:  # a misspelt path looks like a last page
            known = {plain_name(each): each for each, held in page.around.items() if held}
            for near in get_close_matches(plain_name(path), known, n=1, cutoff=0.85):
                raise SourceError(f"{page.name} has no '{path}'", f"Did you mean '{known[near]}'?")
        return value

    def _says_more(self, page: Page) -> bool:
        value = page.value(str(self._rules.more))
        if not isinstance(value, bool):
            cause = f"'{self._rules.more}' in {page.name} is not true or false"
            raise SourceError(cause, "Correct read.paginate.more.")
        return value

    def _total(self, page: Page) -> int:
        total = as_count(page.value(str(self._rules.total)))
        if total is None:
            cause = f"'{self._rules.total}' in {page.name} is not a count"
            raise SourceError(cause, "Correct read.paginate.total.")
        return total

    def _check_last(self, page: Page) -> None:
        """The page that ends the read must not itself say that more follow."""
        self._check_flags(page)
        rules = self._rules
        if not (rules.more or rules.total or page.records == []) and (hint := more_sign(page)):
            raise _more_pages(page, hint)

    def _check_flags(self, page: Page) -> None:
        rules = self._rules
        if rules.more and self._says_more(page):
            raise _more_pages(page, Hint(f"'{rules.more}'"))
        if not (rules.more or rules.total) and (hint := more_flag(page)):
            raise _more_pages(page, hint, "If that flag tells the end, name it as `more` there.")

    def _check_total(self, page: Page) -> None:
        if self._rules.total and (total := self._total(page)) != self._count:
            cause = f"{self._read.url} announces {total:,} records, and gave {self._count:,}"
            raise SourceError(cause, "Ask again if they were changing, or check read.paginate.")
        is_guessed = "total" not in self._rules.model_fields_set
        if is_guessed and (hint := shortfall(self._totals, self._count, self._number)):
            raise _more_pages(page, hint, "If that is only an estimate, add `total: null` there.")
