"""A wrapper's first rows and the triples that they state, also before it is registered."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakKeyDictionary

from bolster.algebra import nodes as n
from bolster.catalog.declare import declare
from bolster.catalog.store import check_storable
from bolster.engines.duck import Session
from bolster.interchange.suggest.probes import Bench
from bolster.model.release import Release
from bolster.model.terms import Var
from bolster.model.views import presence
from bolster.model.wrapper import Wrapper
from bolster.runtime import Runtime
from bolster.runtime.hooks import Hooks
from bolster.sources.prove import Proofs
from bolster.sql import render
from bolster.sql.relation import Relation
from bolster.workspace.local import Workspace, no_such
from bolster.workspace.sandbox import check_sandbox

_ROWS = 20
# The last preview on each release, so that the next one reads again only the files that differ.
_previewed: WeakKeyDictionary[Release, Release] = WeakKeyDictionary()


def sample(workspace: Workspace, name: str) -> dict[str, Any]:
    runtime, _ = workspace.current()
    if name not in runtime.release.wrappers:
        raise no_such(name, list(runtime.release.wrappers))
    return _first_rows(runtime, runtime.release.wrappers[name])


def preview(workspace: Workspace, files: Mapping[str, str], name: str) -> dict[str, Any]:
    """As `sample` would answer if the project had these files. It leaves no file behind."""
    folder, settings = workspace.folder, workspace.settings
    with workspace.lock:
        documents, known = workspace.documents(folder.stamps()), workspace.release
    drafts = {path: text for path, text in files.items() if not path.startswith("queries/")}
    release = declare(0, {**documents, **drafts}, known and _previewed.get(known, known))
    if known:
        _previewed[known] = release
    if name not in release.wrappers:
        raise no_such(name, list(release.wrappers))
    versions = release.sources[release.wrappers[name].source]
    for wrapper in (each for each in versions if each.file in drafts):
        check_storable(wrapper, release.ontology)
    # A draft can make another wrapper read its files, by taking the place of one that it joins.
    for wrapper in versions:
        if any(each.file in drafts for each in (wrapper, *wrapper.joined_wrappers)):
            check_sandbox(wrapper, folder.root, settings.sandbox)
    (parent := workspace.state.path / "tmp").mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=parent) as scratch:
        bench = Bench(folder.root, Path(scratch), settings, lambda *_: None)
        release = replace(release, wrappers={each.name: each for each in versions})
        release = bench.sources.surveyed(release, None)
        proofs = Proofs(lambda _: None, bench.progress)
        runtime = Runtime(release, bench.sources, proofs, bench.engine, Hooks())
        found = _first_rows(runtime, release.wrappers[name])
    return {**found, "prefixes": dict(release.ontology.prefixes)}


def _first_rows(runtime: Runtime, wrapper: Wrapper) -> dict[str, Any]:
    """Terms are as in SPARQL's JSON results. Bad values are problems here, and no failure."""
    attributes = {each.name: each for each in wrapper.attributes}
    columns = [
        n.Binding(Var(f"c{i}"), each, presence(each)) for i, each in enumerate(attributes.values())
    ]
    triples = [
        [
            n.Binding(Var(f"t{i}_{place}"), term, atom.conditions or None)
            for place, term in enumerate((atom.subject, atom.predicate, atom.object))
        ]
        for i, atom in enumerate(wrapper.stated)
    ]
    bindings = (*columns, *(each for triple in triples for each in triple))
    variables = tuple(each.variable for each in bindings)

    def run(relations: Iterator[Relation], session: Session) -> list[dict[str, Any]]:
        select = render.select_text(next(relations), variables, "json", "")
        return [json.loads(text) for (text,) in session.supervise(lambda: session.rows(select))]

    scan = n.Scan(wrapper.name, bindings, frozenset())
    plan = n.Slice(n.Match(variables, (scan,), unique=True), 0, _ROWS)
    rows, problems = runtime.run_all([plan], True, run)

    def terms(row: dict[str, Any], wanted: list[n.Binding]) -> list[Any]:
        return [row.get(each.variable.name) for each in wanted]

    stated = (terms(row, triple) for row in rows for triple in triples)
    return {
        "columns": list(attributes),
        "rows": [terms(row, columns) for row in rows],
        "triples": list({json.dumps(each): each for each in stated if all(each)}.values()),
        "problems": list(problems),
    }
