"""How the command and the Python API show a server that they can write the project's folder.

Whoever can do that could edit the wrappers too, so that the sandbox need not hold for them. The
token is not enough, since it is also given to people elsewhere.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def permit(state: Path) -> Iterator[str]:
    """It is good for one request."""
    name = secrets.token_hex(16)
    path = state / "permits" / name
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.touch()
    try:
        yield name
    finally:
        path.unlink(missing_ok=True)


def redeem(state: Path, name: str) -> bool:
    if not re.fullmatch("[0-9a-f]{32}", name):
        return False
    try:
        (state / "permits" / name).unlink()
    except OSError:
        return False
    return True
