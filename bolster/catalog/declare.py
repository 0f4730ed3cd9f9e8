"""From a project's files to its ontology and wrappers."""

from collections.abc import Mapping
from dataclasses import replace

from bolster.errors import InvalidInput
from bolster.model.release import Release
from bolster.model.wrapper import Wrapper


def declare(number: int, documents: Mapping[str, str], previous: Release | None) -> Release:
    """Reads again only what changed since `previous`. An unchanged wrapper keeps its survey."""
    # The parsers are slow to import, and a process that finds the release made needs none.
    from bolster.catalog.ontology import read_ontology
    from bolster.catalog.shaping import linked
    from bolster.catalog.wrapper import read_wrapper

    axioms = _ontology_files(documents)
    same_ontology = previous is not None and _ontology_files(previous.documents) == axioms
    ontology = previous.ontology if previous and same_ontology else read_ontology(axioms)
    known = {(w.file, w.text): w for w in previous.wrappers.values()} if previous else {}
    wrappers: dict[str, Wrapper] = {}
    for path, text in documents.items():
        if path in axioms:
            continue
        old = known.get((path, text))
        wrapper = old if old and same_ontology else read_wrapper(path, text, ontology)
        if wrapper.name in wrappers:
            cause = f"{wrappers[wrapper.name].file} has the same name"
            raise InvalidInput(cause, "Rename or remove one of the two.", file=path, line=1)
        wrappers[wrapper.name] = (
            replace(wrapper, survey=old.survey) if old and old is not wrapper else wrapper
        )
    return Release(number, documents, ontology, linked(wrappers))


def _ontology_files(documents: Mapping[str, str]) -> dict[str, str]:
    return {path: text for path, text in documents.items() if path.startswith("ontology/")}
