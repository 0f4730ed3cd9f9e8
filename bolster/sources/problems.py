"""What staging found wrong. Whether it fails a query depends on what that query needs."""

from dataclasses import dataclass, field
from typing import Literal

from bolster.errors import DiskFull, SourceError
from bolster.model.wrapper import Wrapper

# Each of the first three has a policy of its name; the others always fail.
Category = Literal[
    "bad_value", "bad_row", "missing_key", "suspect", "unfit", "unmatched", "unreadable"
]
MOST_NAMED = 2**14  # events of a stream that one problem names


@dataclass(frozen=True, slots=True)
class Problem:
    category: Category
    cause: str
    remedy: str
    attributes: tuple[str, ...] | None = None  # those that lack values because of it; None for all
    agreed: bool | None = None  # to be skipped, if another wrapper's policy decides
    column: str | None = None  # the source's, or the attribute, where it is about one
    examples: tuple[str, ...] = ()  # of bad values
    file: str | None = None
    count: int = 1  # of rows
    first: int | None = None  # in a stream: the offset of the first event that has it
    offsets: tuple[int, ...] = field(default=(), compare=False, repr=False)  # of MOST_NAMED at most

    def skipped_by(self, wrapper: Wrapper) -> bool:
        if self.agreed is not None:
            return self.agreed
        return getattr(wrapper.declaration, f"on_{self.category}", "fail") == "skip"

    def error(self, wrapper: Wrapper) -> SourceError:
        return SourceError(f"Wrapper {wrapper.name}: {self.cause}", self.remedy)


def unreadable(name: str, error: Exception) -> Problem:
    if full := DiskFull.behind(error):  # which is no fault of the file's
        raise full from None
    if isinstance(error, UnicodeError):
        remedy = "Set read.encoding, for example to windows-1252 or utf-16."
        return Problem(
            "unreadable",
            f"{name} is not text in {getattr(error, 'encoding', 'that encoding')}",
            remedy,
        )
    if isinstance(error, SourceError):
        return Problem("unreadable", f"{name}: {error.cause}", error.remedy)
    cause = getattr(error, "strerror", None) or getattr(error, "cause", None) or error
    return Problem(
        "unreadable",
        f"{name} cannot be read: {cause}",
        "Repair the file, or add it to read.exclude.",
    )


def counted(count: int, noun: str) -> str:
    return "" if count == 1 else f" (and {count - 1:,} more {noun}{'s' * (count > 2)})"


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 80 else text[:80] + "...")
