"""Telling a change from the passing states of a file that is being written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bolster.model.changes import Change

_HALF_WRITTEN = 30  # seconds, for which a file that keeps growing may end in half a row


@dataclass(frozen=True, slots=True)
class Sifted:
    changes: Sequence[Change]  # those that can be trusted
    may_hold: Callable[[str], bool] = lambda _: False  # of any other, by its identity


class Settling:
    """The checks of one source, for as long as its files have not been at rest."""

    def __init__(self) -> None:
        self._since: dict[str, float] | None = None  # for each change of the last check

    def sift(self, changes: Sequence[Change], now: float) -> Sifted:
        """A header counts when two checks in a row agree, and so does the end of a change."""
        earlier = self._since
        since = self._since = {c.identity: (earlier or {}).get(c.identity, now) for c in changes}
        trusted = [
            each
            for each in changes
            if now - since[each.identity]
            > (0 if each.kind.startswith("column-") else _HALF_WRITTEN)
        ]
        return Sifted(trusted, lambda each: earlier is None or each in earlier or each in since)
