"""The pinned files that are one wrapper's to read."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from bolster.model.wrapper import Wrapper
from bolster.sources.assign import Share, assign
from bolster.sources.files import FileVersion, is_glob
from bolster.sources.inspect import Inspector
from bolster.sources.pinning import Pin
from bolster.sources.problems import Problem
from bolster.sources.workers import in_parallel


def share_of(wrapper: Wrapper, pin: Pin, inspector: Inspector) -> Share:
    files, path = pin[wrapper], wrapper.declaration.read.location
    if isinstance(files, Problem):
        return Share(problems=[files])
    listed = {
        w: each
        for w, each in pin.items()
        if w.source == wrapper.source and not isinstance(each, Problem)
    }
    # A version may be declared before its first file arrives.
    if not files and not (is_glob(path) and any(listed.values())):
        key = "url in" if wrapper.declaration.read.url else "path, relative to"
        remedy = f"Restore the data, or correct read.{key} {wrapper.file}."
        return Share(problems=[Problem("unreadable", f"no file matches {path}", remedy)])
    if any(each.declaration.read.only for each in listed):
        listed = {
            w: tuple(f for f in each if _may_read(w, f, listed)) for w, each in listed.items()
        }
        files = listed[wrapper]
    rivals: dict[tuple[str, str], list[Wrapper]] = defaultdict(list)
    for version, matched in listed.items():
        for file in () if version.is_rdf else matched:
            rivals[file.path, file.member].append(version)
    contested = [
        file for file in files if len(rivals[file.path, file.member]) > 1 and not wrapper.is_rdf
    ]
    headers = in_parallel(
        inspector.progress,
        f"Reading the headers of {wrapper.source}",
        [(file,) for file in contested],
        lambda b: [{w: inspector.header(w, b[0]) for w in rivals[b[0].path, b[0].member]}],
    )
    share = assign(dict(zip(contested, headers, strict=True))).get(wrapper, Share())
    lost = set(contested) - set(share.files)
    return replace(share, files=[file for file in files if file not in lost])


def _may_read(wrapper: Wrapper, file: FileVersion, versions: Iterable[Wrapper]) -> bool:
    """A file that a version names in `read.only` is not for those that name none."""
    if wrapper.declaration.read.only:
        return wrapper.claims(file.name)
    return not any(each.claims(file.name) for each in versions)
