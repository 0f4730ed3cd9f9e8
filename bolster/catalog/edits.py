"""How one set of a project's files differs from another."""

import re
from collections.abc import Mapping
from difflib import unified_diff

Edits = Mapping[str, str | None]  # the new text of each file by its path; None removes it


def edits(before: Mapping[str, str], after: Mapping[str, str]) -> Edits:
    paths = (path for path in {*before, *after} if before.get(path) != after.get(path))
    return {path: after.get(path) for path in sorted(paths)}


def edited(documents: Mapping[str, str], changes: Edits) -> dict[str, str]:
    merged = {**documents, **changes}
    return {path: text for path in sorted(merged) if (text := merged[path]) is not None}


def diff(documents: Mapping[str, str], changes: Edits) -> str:
    """A unified diff, as `git apply` and `patch -p1` read it."""
    lines = (
        line
        for path, new in sorted(changes.items())
        for line in unified_diff(
            _lines(documents.get(path)),
            _lines(new),
            f"a/{path}" if path in documents else "/dev/null",
            "/dev/null" if new is None else f"b/{path}",
        )
    )
    return "".join(
        line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines
    )


def _lines(text: str | None) -> list[str]:
    return re.findall(
        r".*\n|.+", text or ""
    )  # splitlines also cuts at characters that no tool does
