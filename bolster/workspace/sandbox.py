"""What a wrapper that arrives over HTTP may read."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from bolster.errors import Forbidden, InvalidInput, SourceError
from bolster.model.declaration import Declaration, Read
from bolster.model.url_keys import S3, without_secrets
from bolster.model.wrapper import Wrapper
from bolster.settings import Sandbox
from bolster.settings.workers import addresses
from bolster.sources.databases.location import place_of
from bolster.sources.files import find_files, is_glob
from bolster.sources.remote.address import http_url, is_listed, is_s3, origin, s3_location
from bolster.variables import VARIABLE, expand

_DATABASE_PORTS = {"postgresql": 5432, "mysql": 3306}
# Other options of a database's URL can name hosts, sockets and files.
_PLAIN_OPTIONS = ("sslmode", "connect_timeout", "application_name")
# Others of Kafka's can name hosts, files, commands and libraries.
_KAFKA_OPTIONS = (
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "client.id",
)


def check_sandbox(wrapper: Wrapper, root: Path, sandbox: Sandbox) -> None:
    """A join could show any column of the other wrapper's files, so those are checked too."""
    for each in (wrapper, *wrapper.joined_wrappers):
        read = each.declaration.read
        key = "url" if read.url else "database" if read.database else "path"
        key = "brokers" if read.stream else key
        with _placed(each.file, each.lines.get(("read", key))):
            check_read(read, root, sandbox)


def check_read(read: Read, root: Path, sandbox: Sandbox) -> None:
    """Its paths start at wrappers/."""
    guard = _Guard(root, sandbox)
    s3 = read.s3 or S3()
    named = (s3.endpoint, s3.region, s3.access_key, s3.secret_key, s3.session_token)
    guard.variables(read.location, *read.headers.values(), *filter(None, named))
    guard.variables(*read.options.values())
    if any(name.lower() == "host" for name in read.headers):  # it picks another site at an address
        raise _forbidden("set the header Host", "Remove it.")
    with _placed():
        if read.url:
            guard.url(read.url, s3)
        elif read.database:
            guard.database(read.database, root / "wrappers")
        elif read.stream:
            guard.kafka(read)
        else:
            guard.path(read.path, root / "wrappers")


def check_location(text: str, root: Path, sandbox: Sandbox) -> None:
    """For a bare URL, database, or path that starts at the project's folder."""
    guard = _Guard(root, sandbox)
    guard.variables(text)
    if "\0" in text:
        raise InvalidInput("The location holds a null character", "Remove it.")
    with _placed():
        scheme = re.match(r"([\w+:]+)://", expand(text))
        if scheme is None:
            guard.path(text, root)
        elif scheme[1].lower() in ("http", "https", "s3"):
            guard.url(text, S3())
        else:
            guard.database(text, root)


@contextmanager
def _placed(file: str | None = None, line: int | None = None) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        cause = f"The location cannot be read: {without_secrets(error.cause)}"
        raise InvalidInput(cause, error.remedy, file=file, line=line) from None
    except InvalidInput as error:
        error.file, error.line = file, line
        raise


def _forbidden(what: str, remedy: str) -> Forbidden:
    return Forbidden(f"A wrapper sent over HTTP may not {without_secrets(what)}", remedy)


class _Guard:
    """Messages quote locations as they are written, never as they are expanded."""

    def __init__(self, root: Path, sandbox: Sandbox) -> None:
        self._root, self._sandbox = root, sandbox

    def variables(self, *texts: str) -> None:
        for name in (name for text in texts for name in VARIABLE.findall(text)):
            if name not in self._sandbox.variables:
                raise _forbidden(f"use ${{{name}}}", "Add it to sandbox.variables in bolster.toml.")

    def url(self, written: str, s3: S3) -> None:
        if not is_s3(written):
            return self._host(*origin(http_url(written))[1:], written)
        if s3_location(written)[0] not in self._sandbox.buckets:
            remedy = "Add its bucket to sandbox.buckets in bolster.toml."
            raise _forbidden(f"read {written}", remedy)
        if s3.endpoint:
            self._host(*origin(http_url(s3.endpoint))[1:], s3.endpoint)
            # In any other region, the S3 library follows redirects wherever they lead.
            if expand(s3.region or "") not in ("", "us-east-1"):
                remedy = "Leave out the region, or set AWS_ENDPOINT_URL for the server instead."
                raise _forbidden("give an S3 endpoint in another region than us-east-1", remedy)
        return None

    def database(self, written: str, folder: Path) -> None:
        place = place_of(written, folder)
        if place.path:
            return self._require(self._within(place.path), written)
        # A URL that is all in an allowed variable has only the options that the server's owner set.
        is_owners = VARIABLE.fullmatch(written) is not None
        if not is_owners and any(key not in _PLAIN_OPTIONS for key, _ in place.options):
            remedy = "Put the whole URL in a variable, and add that to sandbox.variables."
            raise _forbidden(
                f"give a database other options than {', '.join(_PLAIN_OPTIONS)}", remedy
            )
        if place.host or not is_owners:
            self._host(place.host, place.port or _DATABASE_PORTS[place.kind], written)
        return None

    def kafka(self, read: Read) -> None:
        for name in (each for each in read.options if each not in _KAFKA_OPTIONS):
            remedy = "Put the wrapper in the project's folder instead."
            raise _forbidden(f"set the option '{name}'", remedy)
        try:
            brokers = addresses(expand(read.brokers)) if read.brokers else []
        except ValueError as error:
            raise InvalidInput(f"'{read.brokers}' names no brokers", f"{error}.") from None
        for host, port in brokers:
            self._host(host, port, str(read.brokers))

    def path(self, written: str, folder: Path) -> None:
        parts = Path(os.path.expanduser(expand(written))).parts
        fixed = next((i for i, part in enumerate(parts) if is_glob(part)), len(parts))
        # The fixed part comes first, so that nothing outside is even listed.
        self._require(self._within(folder.joinpath(*parts[:fixed])), written)
        self._require(not any(part[0] == "." for part in parts[fixed:]), written)
        start = "" if folder != self._root or parts[:1] == (os.sep,) else os.pardir
        read = Read.model_construct(path=os.path.join(start, written))
        reader = Wrapper("", "", "", Declaration.model_construct(read=read), {}, "", "", (), ())
        files = find_files(reader, self._root)
        self._require(all(self._within(Path(file.path)) for file in files), written)

    def _host(self, host: str, port: int, written: str) -> None:
        if not is_listed(host, port, self._sandbox.hosts):
            raise _forbidden(f"reach {written}", "Add its host to sandbox.hosts in bolster.toml.")

    def _require(self, is_inside: bool, written: str) -> None:
        if not is_inside:
            remedy = "Keep the data in a visible folder of the project, or add to sandbox.paths."
            raise _forbidden(f"read {written}", remedy)

    def _within(self, path: Path) -> bool:
        """Hidden files hold the state, credentials and history, so that none is within."""
        real = Path(os.path.realpath(path))  # unlike resolve(), it does not fail on a loop of links
        below = (
            real.relative_to(each).parts for each in self._folders if real.is_relative_to(each)
        )
        return any(not any(part.startswith(".") for part in parts) for parts in below)

    @cached_property
    def _folders(self) -> list[Path]:
        allowed = (os.path.expanduser(expand(each)) for each in self._sandbox.paths)
        return [self._root, *((self._root / each).resolve() for each in allowed)]
