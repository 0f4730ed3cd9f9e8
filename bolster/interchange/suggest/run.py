"""The steps of a suggestion, in order."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bolster.interchange.suggest import drafts
from bolster.interchange.suggest.classes import Classes
from bolster.interchange.suggest.finding import Found, Request, find
from bolster.interchange.suggest.keys import find_key, unkey_snapshots
from bolster.interchange.suggest.links import find_links, follow_references
from bolster.interchange.suggest.matching import Matcher
from bolster.interchange.suggest.model import Source
from bolster.interchange.suggest.probes import Bench
from bolster.interchange.suggest.profile import Profiler
from bolster.interchange.suggest.registered import Ask, Registered
from bolster.interchange.suggest.terms import Terms
from bolster.interchange.suggest.values import Values
from bolster.model.names import unused
from bolster.model.release import Release
from bolster.settings import Settings
from bolster.sources.prepared import Progress

__all__ = ["Request", "draft"]
_ENOUGH_ARRAYS = 5
_ANY_TRIPLES = "SELECT * { ?s ?p ?o } LIMIT 10"


def draft(
    request: Request,
    release: Release,
    ask: Ask,
    root: Path,
    scratch: Path,
    settings: Settings,
    progress: Progress,
) -> dict[str, Any]:
    bench = Bench(root, scratch, settings, progress)
    found = find(request, release, bench)
    sources = [each for source in found.sources for each in source.with_arrays()]
    files = (file for source in sources for version in source.versions for file in version.files)
    with bench.session(files) as session:
        values = Values(session)
        profiler, registered = (
            Profiler(bench, values),
            Registered(release, ask, values, bench.scratch),
        )
        for source in (each for each in sources if each.versions[0].files or each.versions[0].copy):
            profiler.profile(source)
        matcher = Matcher(registered, values)
        _relate(sources, registered, matcher, values, progress)
        terms = Terms(sources, registered, matcher)
    return _report(found, terms, release, root)


def _relate(
    sources: Sequence[Source],
    registered: Registered,
    matcher: Matcher,
    values: Values,
    progress: Progress,
) -> None:
    """Gives each source its key, its class if the ontology has it, and its links."""
    matching = Classes(registered, matcher, values)
    keyed = {key.owner: key.features for key in registered.ontology.keys.values()}
    classes = [registered.source(iri, features) for iri, features in keyed.items()]
    known = [*(each for each in sources if not each.is_scalars), *classes]
    # Elements may be numbered within each array, which only several arrays would show.
    unsure = {child for each in sources if each.rows < _ENOUGH_ARRAYS for child in each.children}
    for done, source in enumerate(sources):
        progress("Finding keys", done, len(sources))
        if source.table and not (source.is_scalars or source.declared or source in unsure):
            find_key(source, known, values)
        if not source.is_scalars:
            matching.match(source)
    for done, source in enumerate(sources):
        progress("Finding foreign keys", done, len(sources))
        follow_references(source)
        if source.table and not source.is_scalars:
            find_links(source, known, values, registered.load)
    unkey_snapshots(sources)


def _report(found: Found, terms: Terms, release: Release, root: Path) -> dict[str, Any]:
    files: dict[str, str] = {}
    names = list(release.sources)

    def free_name(folder: str, name: str) -> str:
        there = os.listdir(root / folder) if (root / folder).is_dir() else []
        drafted = [each for each in files if each.startswith(folder)]
        stems = [Path(each).stem for each in (*there, *drafted)]
        return unused(name, stems + names if folder == "wrappers" else stems, "_")

    summaries = []
    for source in found.sources:
        name = source.continues or free_name("wrappers", source.name)
        wrappers = []
        for n, version in enumerate(source.versions, len(release.sources.get(name, ())) + 1):
            is_only = len(source.versions) == 1 and not source.continues
            wrappers.append(name if is_only else free_name("wrappers", f"{name}_v{n}"))
            text = drafts.wrapper(source, None if is_only else name, version, terms)
            files[f"wrappers/{wrappers[-1]}.yaml"] = text
        names.append(name)
        summaries.append(_summary(source, name, wrappers, terms))
    for name, read in found.graphs:
        files[f"wrappers/{free_name('wrappers', name)}.yaml"] = drafts.graph_wrapper(read)
    query = _ANY_TRIPLES if files else None
    if terms.new:
        stem = found.sources[0].name if len(found.sources) == 1 else "suggested"
        files[f"ontology/{free_name('ontology', stem)}.ttl"] = drafts.ontology(terms)
    if found.sources:
        shown = max(found.sources, key=lambda each: len(each.links))
        query = free_name("queries", shown.name)
        files[f"queries/{query}.rq"] = drafts.query(shown, terms)
    problems = (p for source in found.sources for each in source.versions for p in each.problems)
    return {
        "files": files,
        "sources": summaries,
        "skipped": [{"data": data, "reason": reason} for data, reason in found.skipped],
        "problems": list(dict.fromkeys(problems)),
        "query": query,
    }


def _summary(source: Source, name: str, wrappers: list[str], terms: Terms) -> dict[str, Any]:
    doubts = (doubt for each in source.versions for doubt in drafts.doubts_of(source, each))
    return {
        "name": name,
        "wrappers": wrappers,
        "class": terms.short(source.iri),
        "rows": source.rows if source.table else None,
        "key": [each.label for each in source.key],
        "links": [
            {"columns": [each.label for each in link.fields], "class": terms.short(link.target.iri)}
            for part in source.with_arrays()
            for link in part.links
        ],
        "features": {
            field.label: terms.short(part.features[field])
            for part in source.with_arrays()
            for field in part.fields
            if field in part.features
        },
        "doubts": list(dict.fromkeys(doubts)),
    }
