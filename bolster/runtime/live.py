"""Answering a plan from live databases."""

from collections.abc import Mapping

from bolster.model.release import Release
from bolster.sources.databases import Snapshot
from bolster.sources.prepared import Prepared


def is_live(release: Release, name: str) -> bool:
    wrapper = release.wrappers.get(name)
    return bool(wrapper and wrapper.format == "database" and not wrapper.declaration.read.max_age)


def whole(release: Release, names: list[str], snapshot: Snapshot) -> Mapping[str, Prepared]:
    return {name: snapshot.whole(release.wrappers[name]) for name in names}
