"""What a wrapper that arrives over HTTP may read."""

import os
from pathlib import Path
from typing import Any

from bolster.errors import Forbidden, InvalidInput, SourceError
from bolster.model.wrapper import Wrapper
from bolster.settings import Sandbox
from bolster.sources.files import VARIABLE, expand, find_files, is_glob


def check_sandbox(wrapper: Wrapper, root: Path, sandbox: Sandbox) -> None:
    written = wrapper.declaration.read.path
    place: dict[str, Any] = {"file": wrapper.file, "line": wrapper.lines.get(("read", "path"))}
    for name in VARIABLE.findall(written):
        if name not in sandbox.variables:
            remedy = "Add it to sandbox.variables in bolster.toml."
            raise Forbidden(f"A wrapper sent over HTTP may not use ${{{name}}}", remedy, **place)
    try:
        parts = Path(os.path.expanduser(expand(written))).parts
        fixed = next((i for i, part in enumerate(parts) if is_glob(part)), len(parts))
        folders = [
            root,
            *((root / os.path.expanduser(expand(each))).resolve() for each in sandbox.paths),
        ]
        # The fixed part comes first, so that nothing outside is even listed.
        inside = _within(root.joinpath("wrappers", *parts[:fixed]), folders) and not any(
            p[0] == "." for p in parts[fixed:]
        )
        inside = inside and all(
            _within(Path(file.path), folders) for file in find_files(wrapper, root)
        )
    except SourceError as error:
        raise InvalidInput(
            f"The path cannot be read: {error.cause}", error.remedy, **place
        ) from error
    if not inside:
        remedy = "Keep the data in a visible folder of the project, or add to sandbox.paths."
        raise Forbidden(f"A wrapper sent over HTTP may not read {written}", remedy, **place)


def _within(path: Path, folders: list[Path]) -> bool:
    """Hidden files hold the state, credentials and history, so that none is within."""
    real = Path(os.path.realpath(path))  # unlike resolve(), it does not fail on a loop of links
    below = (real.relative_to(folder).parts for folder in folders if real.is_relative_to(folder))
    return any(not any(part.startswith(".") for part in parts) for parts in below)
