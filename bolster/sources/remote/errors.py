"""The failure that `suggest` can mend by itself."""

from bolster.errors import SourceError


class MorePages(SourceError):
    """A reply announces more than the wrapper reads."""

    paginate: str | dict[str, str] | None = None  # what would read the rest, where that is plain
