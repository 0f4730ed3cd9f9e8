"""Named tokens. Only their hashes are kept, in a file that a running server reads for each use."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock

from bolster.errors import Conflict, InvalidInput, NotFound, StateError, did_you_mean
from bolster.workspace.journal import write_durably

Role = Literal["read", "admin"]
FILE = "tokens.json"
OWNER = "owner"  # the name of BOLSTER_TOKEN, or of the token from the first start


@dataclass(frozen=True, slots=True)
class Token:
    name: str
    role: Role
    created: str


def hashed(secret: bytes) -> str:
    """A secret has 256 random bits, so that a slow hash or a salt would add nothing."""
    return hashlib.sha256(secret).hexdigest()


class Tokens:
    def __init__(self, state: Path) -> None:
        self._path = state / FILE
        self._parsed: tuple[bytes, dict[str, Token]] = (b"{}", {})

    def by_hash(self) -> dict[str, Token]:
        try:
            with open(self._path, "rb", buffering=0) as file:
                text = file.read()
            if (parsed := self._parsed)[0] != text:
                known = {key: Token(**fields) for key, fields in json.loads(text).items()}
                self._parsed = parsed = text, known
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError, AttributeError) as error:
            remedy = "Restore it, or delete it and create the tokens again."
            raise StateError("It cannot be read", remedy, file=f".bolster/{FILE}") from error
        return parsed[1]

    def create(self, name: str, role: Role) -> str:
        """Gives the secret, which cannot be had again."""
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}", name):
            remedy = "Use up to 64 letters, digits and any of _.@-"
            raise InvalidInput(f"'{name}' cannot name a token", remedy)
        secret = f"bol_{secrets.token_urlsafe(32)}"
        with self._editing() as known:
            if name in (OWNER, *(each.name for each in known.values())):
                raise Conflict(f"There is a token named '{name}'", "Choose another name.")
            created = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            known[hashed(secret.encode())] = Token(name, role, created)
        return secret

    def revoke(self, name: str) -> None:
        if name == OWNER:
            remedy = "Change BOLSTER_TOKEN or delete .bolster/token, and restart the server."
            raise InvalidInput("The owner's token is replaced, not revoked", remedy)
        with self._editing() as known:
            keys = {each.name: key for key, each in known.items()}
            if name not in keys:
                remedy = did_you_mean(name, keys, "`bolster tokens` lists them.")
                raise NotFound(f"There is no token '{name}'", remedy)
            del known[keys[name]]

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Token]]:
        with FileLock(self._path.with_suffix(".lock")):
            yield (known := dict(self.by_hash()))
            text = json.dumps({key: asdict(each) for key, each in known.items()}, indent=2)
            write_durably(self._path, text + "\n", mode=0o600)
