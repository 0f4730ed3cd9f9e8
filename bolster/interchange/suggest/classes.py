"""Matching a source to a class of the ontology, without merging nodes that are not the same."""

import os
from collections.abc import Iterator, Sequence

from bolster.interchange.suggest.matching import Matcher
from bolster.interchange.suggest.model import Field, Source, listed
from bolster.interchange.suggest.registered import Registered
from bolster.interchange.suggest.values import MOST, Values
from bolster.model.names import folded, identified, is_dated, naming, noun
from bolster.model.terms import local_name
from bolster.vocabulary import STRING


class Classes:
    def __init__(self, registered: Registered, matcher: Matcher, values: Values) -> None:
        self._registered, self._matcher, self._values = registered, matcher, values
        self._ontology = registered.ontology

    def match(self, source: Source) -> None:
        """The class's key replaces the one that was found."""
        for iri in self._candidates(source):
            wanted = self._ontology.keys[iri].features if iri in self._ontology.keys else ()
            features = self._features(source, iri, wanted)
            given = {
                f: each for each, f in features.items() if len(each.columns) == len(source.versions)
            }
            key, name = (
                tuple(given[each] for each in wanted if each in given),
                self._ontology.short(iri),
            )
            if len(key) < len(wanted):
                objection: str | None = "no columns fit the key of that class"
            else:
                objection = self._objection(source, iri, key, features) if key else None
            if objection:
                source.doubts.append(f"It is not drafted as {name}, since {objection}.")
                continue
            source.iri, source.features, source.declared = iri, features, True
            source.key, source.key_doubt = key, None
            source.referrers = self._registered.source(iri, wanted).referrers
            source.doubts += self._doubts(source, name)
            return

    def _candidates(self, source: Source) -> Iterator[str]:
        """The surest first. Shared columns prove nothing: most things have an id and a name."""
        if source.continues and (iri := self._registered.class_of(source.continues)):
            yield iri
            return
        names, used = {folded(source.name), "".join(source.noun)}, self._registered.uses
        classes = sorted(self._ontology.superclasses, key=lambda each: (each not in used, each))
        named = [each for each in classes if names & self._registered.names(each)]
        yield from named
        for iri in classes if len(source.key) == 1 and source.table else ():
            if iri not in named and self._is_about(source, iri):
                short = self._ontology.short(iri)
                source.doubts.append(f"Only its key and values suggest that it holds {short}.")
                yield iri

    def _is_about(self, source: Source, iri: str) -> bool:
        (field,), key = source.key, self._ontology.keys.get(iri)
        if not key or key.owner != iri or len(key.features) > 1:
            return False
        if naming(identified(field.words) or (), noun(local_name(iri))) == 3:
            return True
        # Serial numbers overlap by chance, so a text must agree too, key by key.
        return self._matcher.overlaps(source, field, iri, key.features[0]) and any(
            self._agree(source, iri, source.key, text, feature)
            for feature in self._registered.uses.get(iri, ())
            if feature not in key.features and self._matcher.is_text(feature)
            for text in self._telling(source, source.key)
        )

    def _features(self, source: Source, iri: str, key: Sequence[str]) -> dict[Field, str]:
        """A key that was found stands for the class's, if no name tells which column does."""
        features = self._matcher.features(source, iri)
        if len(key) == len(source.key) == 1 and key[0] not in features.values():
            (field,) = source.key
            if field not in features and self._matcher.fits(source, field, key[0], own=True):
                features[field] = key[0]
                field.doubts.append(f"{field.label} is taken for {self._ontology.short(key[0])}.")
        return features

    def _objection(
        self, source: Source, iri: str, key: tuple[Field, ...], features: dict[Field, str]
    ) -> str | None:
        if not source.table:
            return None
        if not (source.continues or self._values.is_unique(source, key)):
            return f"its key {listed(key)} repeats or has gaps here"
        if self._follows_snapshot(source) and self._shared_keys(source, iri, key):
            return f"its rows would merge with those of another date that have one {listed(key)}"
        texts = (each for each in self._telling(source, key) if each in features)
        verdicts = {self._agree(source, iri, key, each, features[each]) for each in texts}
        if False in verdicts and True not in verdicts:
            return f"the same {listed(key)} is registered with other values"
        return None

    def _follows_snapshot(self, source: Source) -> bool:
        earlier = self._registered.release.sources.get(source.continues or "", ())
        names = (os.path.basename(each.declaration.read.path) for each in earlier)
        return source.is_snapshot and any(map(is_dated, names))

    def _shared_keys(self, source: Source, iri: str, key: tuple[Field, ...]) -> int:
        known = self._registered.source(iri, self._ontology.keys[iri].features)
        is_loaded = self._registered.load(known)
        return self._values.shared(source, key, known, known.key) if is_loaded else 0

    def _telling(self, source: Source, key: tuple[Field, ...]) -> list[Field]:
        """The texts that tell most of its rows apart, as names do."""
        texts = (each for each in source.fields if each.datatype == STRING and each not in key)
        own = (each for each in texts if all(column.plain for column in each.columns.values()))
        return [each for each in own if self._values.distinct(source, [each]) > source.rows * MOST]

    def _agree(
        self, source: Source, iri: str, key: tuple[Field, ...], field: Field, feature: str
    ) -> bool | None:
        """Whether most keys have the value that is registered for them. None if none has one."""
        known = self._registered.source(iri, [*self._ontology.keys[iri].features, feature])
        if not self._registered.load(known):
            return None
        both = self._values.shared(source, key, known, known.fields[:-1])
        agreeing = self._values.shared(source, [*key, field], known, known.fields)
        return agreeing >= both * MOST if both else None

    def _doubts(self, source: Source, name: str) -> Iterator[str]:
        if not source.key:
            if source.iri in self._registered.uses and not source.array:
                yield f"{name} has no key, so a row that is registered too counts twice."
        elif source.table:
            if not self._values.is_unique(source, source.key):
                yield f"{listed(source.key)} repeats or has gaps. Rows with one key are one {name}."
            if count := self._shared_keys(source, source.iri, source.key):
                yield f"{count:,} of its keys are registered for {name}, and add to those nodes."
