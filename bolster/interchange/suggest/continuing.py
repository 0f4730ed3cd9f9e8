"""Telling data that a wrapper already reads from a new version of that wrapper's source."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bolster.interchange.suggest.drafts import DRAFTED
from bolster.interchange.suggest.grouping import from_names, one_version, versions_of
from bolster.interchange.suggest.model import Part, Source
from bolster.interchange.suggest.probes import Bench
from bolster.interchange.suggest.tables import tables_in
from bolster.model.fields import path_through, root_of
from bolster.model.release import Release
from bolster.model.wrapper import Wrapper
from bolster.sources.files import FileVersion
from bolster.sources.problems import Problem
from bolster.sources.raw import loose


@dataclass
class Sorted:
    new: list[Part] = field(default_factory=list)
    versions: list[Source] = field(default_factory=list)
    read: dict[Part, Wrapper] = field(default_factory=dict)


def sort_out(parts: Sequence[Part], release: Release, bench: Bench) -> Sorted:
    local = [each for each in release.wrappers.values() if each.declaration.read.path]
    pin = {w: f for w, f in bench.sources.pin(local).items() if not isinstance(f, Problem)}
    readers: dict[object, list[Wrapper]] = defaultdict(list)
    for wrapper in release.wrappers.values():
        for file in pin.get(wrapper, ()):
            readers[_place(file)].append(wrapper)
    found, changed = Sorted(), defaultdict(list)
    for part in parts:
        near = readers[_place(part.files[0])]
        near = [each for each in near if _reads_the_table(each, part)]
        fitting = [each for each in near if _fits(each, part)]
        fullest = max(fitting, key=lambda each: len(_paths(each)), default=None)
        if not near:
            found.new.append(part)
        elif fullest and not _outgrows(part, fullest):
            found.read[part] = fullest
        else:
            changed[fullest or near[0]].append(part)
    for wrapper, own in changed.items():
        files = pin.get(wrapper, ())
        # If every file has more columns than the wrapper, its author left them out.
        if len(own) >= len(files) and all(_fits(wrapper, each) for each in own):
            found.read |= dict.fromkeys(own, wrapper)
        else:
            own += _read_alike(wrapper, own, files, bench)
            found.read = {part: w for part, w in found.read.items() if not _is_among(part, own)}
            found.versions.append(_next_version(wrapper, own, files))
    return found


def _place(file: FileVersion) -> tuple[str, str]:
    return file.path, file.member


def _reads_the_table(wrapper: Wrapper, part: Part) -> bool:
    read = wrapper.declaration.read
    keys = ("sheet", "records")
    return not part.title or all(
        getattr(read, key) == part.options[key] for key in keys if key in part.options
    )


def _fits(wrapper: Wrapper, part: Part) -> bool:
    """A nested field may be absent from one file, so only its outermost name counts."""
    return all(
        {loose(each), loose(root_of(each))} & part.header for each in wrapper.required_columns
    )


def _outgrows(part: Part, wrapper: Wrapper) -> bool:
    """A draft takes in every column, so one that it lacks is new."""
    if not wrapper.text.startswith(DRAFTED):
        return False
    if not part.header <= set(map(loose, wrapper.sought)):
        return True
    version, known = one_version([part], {}, [], [part]), _paths(wrapper)
    arrays = {name: each.expression for name, each in version.arrays.items()}
    paths = (_path(each.label, arrays) for each in version.columns if each.plain)
    # A value that is null or empty here may have fields elsewhere, or be kept whole.
    return any(
        len(path) > 1 and not any(path[: len(k)] == k[: len(path)] for k in known) for path in paths
    )


def _paths(wrapper: Wrapper) -> set[tuple[str, ...]]:
    return {_path(each, wrapper.declaration.unnest) for each in wrapper.mentioned}


def _path(column: str, arrays: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(map(loose, path_through(column, arrays)))


def _read_alike(
    wrapper: Wrapper, parts: list[Part], files: Sequence[FileVersion], bench: Bench
) -> list[Part]:
    """Headers do not show a new nested field, so its version will read these files too."""
    known = set(map(loose, wrapper.sought))
    headers = {each.header for each in parts if _fits(wrapper, each) and each.header <= known}
    seen = {_place(each.files[0]) for each in parts}
    others = (file for file in files if headers and _place(file) not in seen)
    found = (each for file in others for each in tables_in(file, parts[0].options, bench))
    return [each for each in found if each.header in headers]


def _is_among(part: Part, parts: list[Part]) -> bool:
    return any((each.files, each.options) == (part.files, part.options) for each in parts)


def _next_version(wrapper: Wrapper, parts: list[Part], files: Sequence[FileVersion]) -> Source:
    source = Source(wrapper.source, continues=wrapper.source)
    read = wrapper.declaration.read.model_dump(mode="json", exclude_unset=True)
    every = [Part(each.name, [each], {}) for each in files]
    source.versions = versions_of(parts, read, from_names(every, source) if len(every) > 1 else [])
    for version in source.versions:
        # A file goes to the version whose columns include the other's, nested fields too.
        own = {each.label for each in version.columns}
        nested = (each for each in wrapper.columns if root_of(each) != each and each not in own)
        version.optional += nested
    return source
