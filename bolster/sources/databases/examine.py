"""Looking for what would fail a query, in a table that may be large."""

from dataclasses import replace

from bolster.errors import SourceError
from bolster.model.wrapper import Wrapper
from bolster.sources.databases.conditions import NEVER
from bolster.sources.databases.exact import Exact, Inexact
from bolster.sources.databases.snapshot import Part, Snapshot, unreadable
from bolster.sources.prepared import Prepared

_FIRST_ROWS = 50_000


def examine(snapshot: Snapshot, wrapper: Wrapper, thorough: bool = False) -> Prepared:
    """Its first rows, and if `thorough`, the problems of all."""
    try:
        part = Part(snapshot.origin(wrapper), wrapper.attributes)
        fetched = snapshot.fetch([part], limit=_FIRST_ROWS)
        first = fetched.parts[0].prepared(snapshot.folders)
        if not thorough or fetched.rows < _FIRST_ROWS:
            return first
        try:
            doubtful = Exact.odd_rows(part.origin)
        except Inexact:  # only parsing tells
            return snapshot.whole(wrapper)
        if doubtful == NEVER:
            return first
        (odd,) = snapshot.fetch([part], doubtful).parts
        return replace(first, problems=odd.piece.problems or first.problems)
    except SourceError as error:
        return unreadable(error)
