"""The signs by which a reply says that there are more records than it holds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bolster.sources.remote.pages import ABSENT, Page

# Names are compared in lower case and with letters only.
_NEXT = (
    r"(odata|hydra)?next(page|records|results)?(link|url|uri|href|token|cursor|marker|offset|key)?"
    r"|continuation(token)?|scrollid|resumptiontoken"
)
_NEXT_HEADER = rf"x?(ms|pagination)?({_NEXT})"
_CURSOR = r"cursor|after|offset|marker|pagetoken"
_MORE = r"has(more|next)(pages?|results|items)?|more(results)?|exceededtransferlimit|(is)?truncated"
_LAST = r"(is)?last(page)?"
_TOTAL = r"total(count|results|items|elements|records|entries|size|hits)|numfound|odatacount"
_PAGES = r"totalpages|pagecount|lastpage|numpages"
_POSITION = r"(current)?page|perpage|pagesize|offset|limit|skip|start(at|index)?"
_PAGING = r"(?i)_?(meta(data)?|pag(e|ing|ination)(_?info)?|info)\."


@dataclass(frozen=True)
class Hint:
    """A sign of more pages, and the `paginate` that would follow it, where that is plain."""

    sign: str
    paginate: str | dict[str, str] | None = None


@dataclass(frozen=True)
class Total:
    number: int
    of_pages: bool = False


def plain_name(path: str) -> str:
    return re.sub(r"[^a-z]", "", re.sub(r"\.(href|url|uri)$", "", path).split(".")[-1].lower())


def as_count(value: Any) -> int | None:
    return int(value) if re.fullmatch(r"[0-9]{1,18}", str(value)) else None


def _is_link(value: Any) -> bool:
    return isinstance(value, str) and re.match(r"(?i)https?://|[/?]|[\w/.-]+\?", value) is not None


def more_sign(page: Page) -> Hint | None:
    if page.link:
        return Hint("a Link with rel=next", "link_header")
    names = {path: plain_name(path) for path, value in page.around.items() if value}
    nexts = [path for path, name in names.items() if re.fullmatch(_NEXT, name)]
    for path in (each for each in nexts if _is_link(page.around[each])):
        return Hint(f"a link in '{path}'", {"next": path})
    for header, value in page.headers.items():
        if value not in ("", "0", "null") and re.fullmatch(_NEXT_HEADER, plain_name(header)):
            return Hint(f"the header {header.title()}")
    # In a body that is one record, `next` may well be a column.
    if not (page.read.records or page.is_paged or page.body is ABSENT or _has_list(page.body)):
        return None
    if not page.is_paged:  # a later page may only repeat the cursor that asked for it
        cursors = (p for p, name in names.items() if re.fullmatch(_CURSOR, name))
        nexts += (p for p in cursors if _is_token(page.around[p]) and _is_beside(page, p))
    return Hint(f"'{nexts[0]}'") if nexts else more_flag(page)


def _is_beside(page: Page, path: str) -> bool:
    """Whether it is where paging is told. Elsewhere, a common word may be a record's field."""
    parent, records = path.rpartition(".")[0], (page.read.records or "").removeprefix("$.")
    return not parent or records.startswith(f"{parent}.") or re.match(_PAGING, path) is not None


def _is_token(value: Any) -> bool:
    return isinstance(value, str) and not re.fullmatch(r"[-+0-9.:]+", value)


def more_flag(page: Page) -> Hint | None:
    """Unlike a link, which some APIs give for ever, it holds on an empty page too."""
    for path, value in page.around.items():
        name, said = plain_name(path), str(value).lower()
        is_not_last = said == "false" and re.fullmatch(_LAST, name) and _is_beside(page, path)
        if is_not_last or (said in ("true", "1") and re.fullmatch(_MORE, name)):
            return Hint(f"'{path}'")
    return None


def totals(page: Page) -> dict[str, Total]:
    """Those above zero, by where they are said."""
    said = {f"the header {name}": (text, False) for name, text in page.header_totals.items()}
    names = {path: plain_name(path) for path in page.around}
    has_position = any(re.fullmatch(_POSITION, name) for name in names.values())
    for path, name in names.items():
        # Alone, `total` may be a sum of money.
        in_paging = has_position or re.match(_PAGING, path) is not None
        if re.fullmatch(_TOTAL + "|total|count" * in_paging, name) or path == "count":
            said[f"'{path}'"] = page.around[path], False
        elif re.fullmatch(_PAGES + "|pages" * in_paging, name) and page.records:
            said[f"'{path}'"] = page.around[path], True
    numbers = ((where, as_count(value), of_pages) for where, (value, of_pages) in said.items())
    return {where: Total(number, of_pages) for where, number, of_pages in numbers if number}


def shortfall(announced: Mapping[str, Total], count: int | None, pages: int) -> Hint | None:
    """A total that is more than what was read."""
    for where, total in announced.items():
        read = pages if total.of_pages else count
        if read is not None and total.number > read:
            return Hint(f"{where} is {total.number:,}, and {read:,} came")
    return None


def _has_list(body: Any) -> bool:
    return isinstance(body, dict) and any(
        isinstance(each, list) or _has_list(each) for each in body.values()
    )
