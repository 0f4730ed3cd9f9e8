"""Which sources are Spark's to read, and the versions of their files."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bolster.engines import spark
from bolster.engines.spark import Bucket
from bolster.errors import SourceError
from bolster.model.wrapper import RECORD_COLUMN, Wrapper
from bolster.sources.cluster.files import ClusterFile
from bolster.sources.files import FileVersion, find_files
from bolster.sources.problems import Problem
from bolster.sources.remote.address import is_s3, s3_location
from bolster.sources.remote.store import Held

_Pin = Mapping[Wrapper, tuple[FileVersion, ...] | Problem]
_FORMATS = ("parquet", "csv", "tsv", "json", "jsonl")
_KEYS = {"access_key": "access.key", "secret_key": "secret.key", "session_token": "session.token"}
_PROVIDER = "org.apache.hadoop.fs.s3a.{}AWSCredentialsProvider"


def too_large(what: str, size: int, reason: str) -> SourceError:
    return SourceError(
        f"Spark cannot read {what} as DuckDB does, because of {reason}, "
        f"and {size:,} bytes are more than may pass through this server",
        "Change that, or raise spark.max_transfer in bolster.toml.",
    )


def pin_shared(
    every: Sequence[Wrapper],
    joined: Collection[str],
    root: Path,
    cluster: spark.Engine,
    earlier: _Pin | None,
) -> _Pin:
    """For those of the wrappers that are not to be pinned as usual."""
    pinned: dict[Wrapper, tuple[FileVersion, ...] | Problem] = {}
    for source in dict.fromkeys(each.source for each in every):
        versions = [each for each in every if each.source == source]
        if earlier and any(isinstance(earlier[each], Held) for each in versions):
            continue  # it was downloaded
        try:
            is_joined = any(each.name in joined for each in versions)
            pinned |= _pin_source(versions, is_joined, root, cluster)
        except SourceError as error:
            pinned |= dict.fromkeys(versions, Problem("unreadable", error.cause, error.remedy))
    return pinned


def _pin_source(
    versions: Sequence[Wrapper], is_joined: bool, root: Path, cluster: spark.Engine
) -> _Pin:
    """Empty, unless the source is large and all of it is shared. Its versions go together."""
    listed: dict[object, list[FileVersion]] = {}
    files: dict[Wrapper, list[FileVersion]] = {}
    for wrapper in versions:
        read = wrapper.declaration.read
        if (pattern := (read.path, read.url, read.s3, read.exclude)) not in listed:
            if (found := _listed(wrapper, root, cluster)) is None:
                return {}
            listed[pattern] = found
        files[wrapper] = listed[pattern]
    size = sum({file.path: file.size for each in listed.values() for file in each}.values())
    if not size or size < cluster.settings.min_bytes:
        return {}
    reasons = (obstacle(wrapper, each, cluster) for wrapper, each in files.items())
    if reason := "a `joins` that names it" if is_joined else next(filter(None, reasons), None):
        if size <= cluster.settings.max_transfer_bytes:
            return {}
        raise too_large(f"the source {versions[0].source}", size, reason)
    cluster.locations.update(each.declaration.read.location for each in versions)
    marked = partial(ClusterFile, cluster=cluster, handed={})
    return {
        wrapper: tuple(marked(f.path, f.name, f.base_name, f.stamp) for f in each)
        for wrapper, each in files.items()
    }


def _listed(wrapper: Wrapper, root: Path, cluster: spark.Engine) -> list[FileVersion] | None:
    """None unless they are all on shared storage. Pinning them as usual reports any error."""
    read, storage = wrapper.declaration.read, cluster.storage
    try:
        if read.path:
            files = list(find_files(wrapper, root))
            return files if all(storage.is_shared(file.path) for file in files) else None
        if not (read.url and is_s3(read.url)):
            return None
        if not storage.is_shared("s3://{}/{}".format(*s3_location(read.url))):
            return None
    except SourceError:
        return None
    from bolster.sources.remote import s3

    store, options, files = s3.versions(read)  # an error here must not lead to a download
    bucket = Bucket(store, _for_hadoop(options))
    for file in files:
        if not storage.pin(file.path, bucket, file.stamp, wrapper.source):
            cause = f"two sources read {file.name} from different endpoints"
            raise SourceError(cause, "Leave that bucket out of spark.shared.")
    return files


def _for_hadoop(options: Mapping[str, Any]) -> dict[str, str]:
    """With no keys of the wrapper's, Spark uses its own."""
    found = {theirs: options[ours] for ours, theirs in _KEYS.items() if ours in options}
    if found or options["anonymous"]:
        kind = "Temporary" if "session.token" in found else "Simple" if found else "Anonymous"
        found["aws.credentials.provider"] = _PROVIDER.format(kind)
    if endpoint := options.get("endpoint_override"):
        found |= {"endpoint": f"{options['scheme']}://{endpoint}", "path.style.access": "true"}
    return found | {"endpoint.region": options["region"].replace("aws-global", "us-east-1")}


def obstacle(wrapper: Wrapper, files: Sequence[FileVersion], cluster: spark.Engine) -> str | None:
    read = wrapper.declaration.read
    is_zip = read.member or any(file.base_name.lower().endswith(".zip") for file in files)
    is_utf8 = read.encoding.lower().replace("-", "").replace("_", "") in ("utf8", "utf8sig")
    found = {
        "its zip archive": is_zip,
        f"its format, {wrapper.format}": wrapper.format not in _FORMATS,
        f"its encoding, {read.encoding}": not is_utf8,
        "its `read.records`": read.records,
        "its `unnest`": wrapper.unnest,
        "its `joins`": wrapper.lookups,
        "its `dedupe`": wrapper.dedupe,
        f"its use of {RECORD_COLUMN}": RECORD_COLUMN in wrapper.mentioned,
        "the lack of spark.staging": wrapper.format != "parquet" and not cluster.storage.staging,
    }
    return next((reason for reason, applies in found.items() if applies), None)
