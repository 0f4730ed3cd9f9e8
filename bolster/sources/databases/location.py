"""Where a database is, and keeping that out of messages."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

from bolster.errors import SourceError
from bolster.model.database_keys import PASSWORD, kind_of
from bolster.sources.files import Stamp, current_stamp
from bolster.variables import VARIABLE, as_word, concealed, expand, values_in

_URL = (
    r"[^/]*//(?:(?P<user>[^:/@]*)(?::(?P<password>%s))?@)?"
    r"(?P<host>\[[^]]*\]|[^:/?@]*)(?::(?P<port>\d{1,5}))?(?:/(?P<name>[^?]*))?(?:\?(?P<rest>.*))?"
)


@dataclass(frozen=True)
class Place:
    """A location with its variables expanded, so that none of it may be shown."""

    kind: str  # postgresql, mysql, sqlite or duckdb
    path: Path | None = field(default=None, repr=False)  # of a file; a server has none
    host: str = field(default="", repr=False)  # empty for a server's local socket
    port: int | None = field(default=None, repr=False)
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    name: str = field(default="", repr=False)
    # After the URL's "?". They may name other hosts (host, service) and files (sslkey, passfile).
    options: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def files(self) -> list[str]:
        """A file and its log. A server has none."""
        return [f"{self.path}{end}" for end in ("", "-wal", ".wal") if self.path]

    def stamps(self) -> tuple[Stamp | None, ...]:
        """An empty log has none, since readers touch it."""
        return tuple(each if each and each[1] else None for each in map(current_stamp, self.files))


def place_of(location: str, folder: Path) -> Place:
    """Reads only the environment. A file with no scheme has the kind that its suffix suggests."""
    text = expand(PASSWORD.sub(_escaped, location))
    try:
        kind = kind_of(text)
    except ValueError as error:
        raise SourceError(f"{location} is not a known kind of database", f"{error}.") from None
    if kind in ("postgresql", "mysql"):
        return _server(kind, text, location)
    # As in SQLAlchemy, three slashes start a relative path and four an absolute one.
    path = re.sub(r"^[^/]*///?", "", text) if kind else text
    kind = kind or ("duckdb" if path.lower().endswith((".duckdb", ".ddb")) else "sqlite")
    return Place(kind, Path(os.path.realpath(folder / os.path.expanduser(path))))


def _escaped(password: re.Match[str]) -> str:
    """A variable that holds just the password may hold any character."""
    return VARIABLE.sub(lambda each: quote(expand(each[0]), safe=""), password[0])


def _server(kind: str, text: str, written: str) -> Place:
    # An @ after the first / belongs to an option, unless only a password with a / makes sense.
    found = re.fullmatch(_URL % "[^/]*", text.strip()) or re.fullmatch(_URL % ".*", text.strip())
    if found is None:
        remedy = f"Write it as {kind}://user:password@host:port/database."
        raise SourceError(f"{written} is not a URL of one server", remedy)
    user, password, host, name = (
        unquote(found[part] or "") for part in ("user", "password", "host", "name")
    )
    options = dict(parse_qsl((found["rest"] or "").replace("+", "%2B")))
    user, password = options.pop("user", user), options.pop("password", password)
    port = int(found["port"]) if found["port"] else None
    return Place(kind, None, host.strip("[]"), port, user, password, name, tuple(options.items()))


def conceal(message: str, location: str, place: Place, public: str = "") -> str:
    """A driver's message without what the variables hold. Words of `public` are no secret."""
    message = concealed(message, (), [place.password])
    if not VARIABLE.search(location):
        return message
    parts = [place.path, place.host, place.port, place.user, place.name]
    parts += [*dict(place.options).values(), *values_in([location]).values()]
    known = VARIABLE.sub(" ", location) + " " + public
    words = map(as_word, sorted((str(part) for part in parts if part), key=len, reverse=True))
    secret = [word for word in words if not re.search(word, known)]
    resolved = r"\b\d{1,3}(?:\.\d{1,3}){3}\b"
    return re.sub("|".join([*secret, resolved]), "***", message)
