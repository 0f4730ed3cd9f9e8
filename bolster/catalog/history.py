"""Reading past releases from the catalogue."""

from typing import Any

from bolster.catalog.store import RELEASES, Catalog, insert, release_iri
from bolster.model.terms import Literal
from bolster.vocabulary import RDFS

_CHANGE = "?r bol:number ?n ; bol:change ?c . ?c bol:path ?path"


def _select(catalog: Catalog, variables: str, pattern: str) -> list[list[str]]:
    return catalog.select(
        f"SELECT {variables} {{ GRAPH <{RELEASES}> {{ {pattern} }} }} ORDER BY ?n"
    )


def releases(catalog: Catalog) -> list[dict[str, Any]]:
    """Newest first, each with the files that it added, edited and removed."""
    notes = dict(_select(catalog, "?n ?note", "?r bol:number ?n ; rdfs:comment ?note"))
    times = _select(catalog, "?n ?time", "?r bol:number ?n ; bol:time ?time")
    changes: dict[str, dict[str, str]] = {number: {} for number, _ in times}
    present: set[str] = set()
    kept = _CHANGE + " BIND(EXISTS { ?c bol:text [] } AS ?kept)"
    for number, path, has_text in _select(catalog, "?n ?path ?kept", kept):
        if has_text == "true":
            changes[number][path] = "edited" if path in present else "added"
            present.add(path)
        else:
            changes[number][path] = "removed"
            present.discard(path)
    return [
        {
            "number": int(number),
            "time": time,
            "note": notes.get(number),
            "current": number == times[-1][0],
            "changes": [{"path": p, "change": c} for p, c in sorted(changes[number].items())],
        }
        for number, time in reversed(times)
    ]


def documents_of(catalog: Catalog, number: int) -> dict[str, str]:
    """The text of each file of that release."""
    last = {
        path: change
        for change, path in _select(catalog, "?c ?path", f"{_CHANGE} FILTER(?n <= {number:d})")
    }
    wanted = " ".join(f"<{change}>" for change in last.values())
    pattern = f"VALUES ?c {{ {wanted} }} ?c bol:path ?path ; bol:text ?text"
    return dict(_select(catalog, "?path ?text", pattern))


def annotate(catalog: Catalog, number: int, note: str) -> None:
    catalog.update([insert(RELEASES, [(release_iri(number), RDFS + "comment", Literal(note))])])
