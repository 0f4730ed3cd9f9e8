"""APIs, and files over HTTP(S) and S3: each becomes local files, staged like any others."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from bolster.errors import DiskFull, SourceError
from bolster.model.declaration import Read
from bolster.model.wrapper import Wrapper
from bolster.sources.cache import digest
from bolster.sources.files import FileVersion
from bolster.sources.prepared import Progress
from bolster.sources.remote.address import is_s3
from bolster.sources.remote.errors import MorePages
from bolster.variables import VARIABLE

if TYPE_CHECKING:  # a project of local files does without loading the store
    from bolster.sources.remote.store import Download, Held, Lease, Store

__all__ = ["Downloads", "MorePages", "base_iri", "request_key"]
_REQUEST = {"url", "headers", "paginate", "s3", "exclude", "records"}


def request_key(wrapper: Wrapper) -> str:
    """Schema versions with one key share one fetch, so that they see the same files."""
    return f"{wrapper.source} {_request(wrapper.declaration.read, wrapper.format)}"


def _request(read: Read, format: str) -> str:
    return format + read.model_dump_json(include=_REQUEST, exclude_unset=True)


def base_iri(file: FileVersion) -> str | None:
    """For relative IRIs in downloaded RDF. There is none where it could show a secret."""
    url = file.name.partition(" (page ")[0]
    return None if VARIABLE.search(url) else quote(url, safe="%/:?=&@+,;$!*'()~")


class Downloads:
    def __init__(self, folder: Path, progress: Progress, hosts: tuple[str, ...] = ()) -> None:
        """A URL on one of the sandbox's `hosts` cannot lead away from them."""
        self._folder, self._progress, self._hosts = folder.resolve(), progress, hosts

    def files(self, wrapper: Wrapper, versions: Iterable[Wrapper] = ()) -> Held:
        """`versions` are those of its source; the strictest `max_age` among its equals holds."""
        equals = [each for each in versions if request_key(each) == request_key(wrapper)]
        max_age = min(each.declaration.read.max_age or 0 for each in (wrapper, *equals))
        read = wrapper.declaration.read.model_copy(update={"max_age": max_age})
        return self.fetch(read, wrapper.format, wrapper.source, wrapper.name)

    def fetch(self, read: Read, format: str, source: str = "", name: str = "") -> Held:
        from bolster.sources.remote.store import Store

        try:
            return self._fetch(read, format, Store(self._folder / digest(source)), name)
        except OSError as error:
            if full := DiskFull.behind(error):
                raise full from None
            remedy = "Check that the project's .bolster folder is writable."
            raise SourceError(f"{read.url} cannot be saved: {error.strerror}", remedy) from None

    def _fetch(self, read: Read, format: str, store: Store, name: str) -> Held:
        from bolster.sources.remote.store import Held, Manifest

        started, request = time.time(), _fingerprint(_request(read, format), self._hosts)
        lease, last = store.begin(name)
        if last is None:
            self.discard(name)  # it may have been of another source
        elif last.request != request:
            last = None
        known = {each.name: each for each in (last.downloads if last else ()) if each.is_intact()}
        is_young = last and 0 <= started - last.time < (read.max_age or 0)
        if not (last and is_young and len(known) == len(last.downloads)):
            try:
                downloads = self._reported(self._download(read, format, lease, known), name)
                last = store.commit(name, lease, Manifest(request, started, tuple(downloads)))
            except BaseException:
                lease.end()
                raise
        return Held.under(lease, (each.file for each in last.downloads))

    def _download(
        self, read: Read, format: str, lease: Lease, known: Mapping[str, Download]
    ) -> Iterator[Download]:
        # Both are slow to import.
        if is_s3(str(read.url)):
            from bolster.sources.remote import s3

            return s3.fetch(read, lease, known)
        from bolster.sources.remote import web

        return web.fetch(read, format, self._hosts, lease, known)

    def _reported(self, downloads: Iterator[Download], name: str) -> Iterator[Download]:
        label, done = f"Fetching {name}".strip(), 0
        self._progress(label, 0, 1)
        for done, download in enumerate(downloads, 1):
            self._progress(label, done, done + 1)  # how many there are is known only at the end
            yield download
        self._progress(label, done or 1, done or 1)

    def discard(self, name: str) -> None:
        """Forgets what was fetched for a wrapper."""
        from bolster.sources.remote.store import Store, manifest_name

        for manifest in self._folder.glob(f"*/{manifest_name(name)}"):
            Store(manifest.parent).discard(name)


def _fingerprint(request: str, hosts: tuple[str, ...]) -> str:
    """With another token or endpoint, the same URL may hold other data."""
    names = [*VARIABLE.findall(request), "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"]
    return digest(request, hosts, [os.environ.get(name) for name in names])
