"""Fetching objects from S3, each only if its ETag has changed."""

import errno
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from pyarrow import ArrowException, fs

from bolster.errors import SourceError
from bolster.model.declaration import Read
from bolster.model.url_keys import S3
from bolster.sources.files import FileVersion, is_excluded, is_glob
from bolster.sources.remote.address import http_url, s3_location
from bolster.sources.remote.store import Download, Lease
from bolster.variables import expand, unexpand

_AT_ONCE, _HEADS_AT_ONCE = 8, 32
_CHUNK = 2**23  # bytes in one request
_ATTEMPTS = 3
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")


def _environment(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _options(read: Read, bucket: str) -> dict[str, Any]:
    """For Arrow's file system."""
    keys = read.s3 or S3()
    options: dict[str, Any] = {
        "request_timeout": read.timeout,
        "connect_timeout": read.timeout,
        "retry_strategy": fs.AwsStandardS3RetryStrategy(max_attempts=read.retries + 1),
        "anonymous": keys.anonymous,
    }
    for key in ("access_key", "secret_key", "session_token"):
        if written := getattr(keys, key):
            options[key] = expand(written)
    region: str | None = expand(keys.region or "")
    if not (region or keys.endpoint):
        region = _environment("AWS_REGION", "AWS_DEFAULT_REGION")
    if not re.fullmatch(r"[\w-]*", region or ""):
        raise SourceError("the S3 region is not a region's name", "Correct read.s3.region.")
    usual = next((f"${{{name}}}" for name in _ENDPOINTS if os.environ.get(name)), None)
    if endpoint := keys.endpoint or usual:
        url = http_url(endpoint)
        address = (url.netloc + url.raw_path).decode().rstrip("/")
        options |= {"scheme": url.scheme, "endpoint_override": address}
        if region in (None, "", "us-east-1"):
            region = "aws-global"  # it signs as us-east-1, and alone follows no redirects
    return options | {"region": region or fs.resolve_s3_region(bucket)}


def _wanted(store: Any, read: Read) -> dict[str, str]:
    """The path of each object, and its name with variables unexpanded."""
    written = str(read.url)
    names = {p: unexpand(f"s3://{p}", written) for p in _matches(store, *s3_location(written))}
    return {p: name for p, name in names.items() if not is_excluded(name, read.exclude)}


def versions(read: Read) -> tuple[Any, dict[str, Any], list[FileVersion]]:
    """Those of the objects, none of which is fetched; with the file system and its options."""

    def version(path: str, name: str) -> FileVersion:
        with store.open_input_file(path) as stream:
            found, size = stream.metadata(), stream.size()
        tag = int.from_bytes(hashlib.sha256(found.get("ETag", b"")).digest()[:8])
        time = int(datetime.fromisoformat(found["Last-Modified"].decode()).timestamp()) * 10**9
        return FileVersion(f"s3://{path}", name, path.rpartition("/")[2], (tag, size, time, time))

    try:
        options = _options(read, s3_location(str(read.url))[0])
        wanted = _wanted(store := fs.S3FileSystem(**options), read)
        with ThreadPoolExecutor(_HEADS_AT_ONCE) as pool:
            return store, options, list(pool.map(version, wanted, wanted.values()))
    except (OSError, ArrowException) as error:
        raise _failure(str(read.url), error) from None


def fetch(read: Read, lease: Lease, known: Mapping[str, Download]) -> Iterator[Download]:
    written = str(read.url)
    bucket = s3_location(written)[0]
    pool = ThreadPoolExecutor(_AT_ONCE)

    def download(path: str, name: str) -> Download:
        return _download(store, path, name, lease, known.get(name))

    try:
        wanted = _wanted(store := fs.S3FileSystem(**_options(read, bucket)), read)
        yield from pool.map(download, wanted, wanted.values())
    except (OSError, ArrowException) as error:
        raise _failure(written, error) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _matches(store: Any, bucket: str, key: str, pattern: str) -> list[str]:
    """As with files, what exists as it is written is taken, brackets and all."""
    path = f"{bucket}/{key}"
    if not is_glob(key) or (
        not re.search("[*?]", key) and store.get_file_info(path).type == fs.FileType.File
    ):
        return [path]
    parts = key.split("/")
    fixed = next(i for i, part in enumerate(parts) if is_glob(part))
    folder, rest = "/".join([bucket, *parts[:fixed]]), pattern.split("/")[fixed:]
    selector = fs.FileSelector(folder, True, recursive=len(rest) > 1 or rest == ["**"])
    return sorted(
        each.path
        for each in store.get_file_info(selector)
        if each.is_file and _fits(each.path[len(folder) + 1 :].split("/"), rest)
    )


def _fits(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    if not parts or not pattern:
        return not parts and not pattern
    is_seen = not parts[0].startswith(".") or pattern[0].startswith(".")
    if pattern[0] == "**":
        below = is_seen and (len(parts) == len(pattern) == 1 or _fits(parts[1:], pattern))
        return below or _fits(parts, pattern[1:])
    return is_seen and fnmatchcase(parts[0], pattern[0]) and _fits(parts[1:], pattern[1:])


def _download(store: Any, path: str, name: str, lease: Lease, known: Download | None) -> Download:
    draft = lease.draft()
    for _ in range(_ATTEMPTS):
        with store.open_input_file(path) as stream:
            validators = _validators(stream)
            if known and known.validators == validators and validators["ETag"]:
                return known
            with draft.open("wb") as out:
                while chunk := stream.read(_CHUNK):
                    out.write(chunk)
        # It comes in ranges, which must all be of one version.
        with store.open_input_file(path) as stream:
            if _validators(stream) == validators and draft.stat().st_size == stream.size():
                return Download(str(draft), name, path.rpartition("/")[2], name, validators)
    raise SourceError(f"{name} kept changing, or was cut off, while it was read", "Ask again.")


def _validators(stream: Any) -> dict[str, str]:
    return {"ETag": stream.metadata().get("ETag", b"").decode(), "size": str(stream.size())}


def _failure(written: str, error: Exception) -> SourceError:
    """Only the error's code is quoted: its text may hold a key or a variable's value."""
    if isinstance(error, FileNotFoundError):
        return SourceError(f"{written} does not exist", "Restore it, or correct read.url.")
    found = re.search(r"AWS Error ([A-Z_]+)(?: \(HTTP status (\d+)\))?", str(error))
    code = " ".join(filter(None, found.groups())) if found else os.strerror(_errno(error))
    if re.search("ACCESS|SIGNATURE|TOKEN|40[13]", code):
        remedy = "Check the credentials, or set read.s3.anonymous: true for a public bucket."
    else:
        remedy = "Check read.url, and the endpoint and region in read.s3."
    return SourceError(f"{written} cannot be read: {code}", remedy)


def _errno(error: Exception) -> int:
    return getattr(error, "errno", None) or errno.EIO
