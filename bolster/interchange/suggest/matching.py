"""Matching a source to a class of the ontology, and its fields to features."""

from collections.abc import Iterator

from bolster.interchange.suggest.datatypes import parses_as
from bolster.interchange.suggest.model import Field, Source, listed
from bolster.interchange.suggest.names import abbreviates, folded, identified, naming, noun, words
from bolster.interchange.suggest.registered import Registered
from bolster.interchange.suggest.values import Values
from bolster.model.datatypes import NUMERIC, primitive
from bolster.model.terms import local_name
from bolster.sql import text as sql
from bolster.vocabulary import DATE, DATE_TIME, DECIMAL, DOUBLE, FLOAT, INTEGER, STRING

_WIDER = {
    INTEGER: (DECIMAL, DOUBLE),
    DECIMAL: (DOUBLE, FLOAT),
    DOUBLE: (DECIMAL,),
    FLOAT: (DOUBLE,),
    DATE: (DATE_TIME,),
}
_SAME_VALUES = 0.5


class Matcher:
    def __init__(self, registered: Registered, values: Values) -> None:
        self._registered, self._ontology, self._values = registered, registered.ontology, values
        self._by_name: dict[str, list[str]] = {}
        for feature in sorted(self._ontology.features):
            for name in registered.names(feature):
                self._by_name.setdefault(name, []).append(feature)

    def match_class(self, source: Source) -> None:
        """The class's key replaces the one that was found."""
        for iri in self._classes(source):
            features, key = self.features(source, iri), self._ontology.keys.get(iri)
            wanted = key.features if key else ()
            if len(wanted) == len(source.key) == 1 and wanted[0] not in features.values():
                (field,) = source.key
                if field not in features and self._fits(source, field, wanted[0], own=True):
                    features[field] = wanted[0]
                    field.doubts.append(f"{field.label} is taken for {self._short(wanted[0])}.")
            given = {
                f: each for each, f in features.items() if len(each.columns) == len(source.versions)
            }
            if lacking := [each for each in wanted if each not in given]:
                source.doubts.append(
                    f"It may hold {self._short(iri)}, but no column fits its key "
                    f"{self._short(lacking[0])}, so it has a class of its own."
                )
                continue
            fields = tuple(given[each] for each in wanted)
            if fields and source.table and not self._values.is_unique(source, fields):
                then = (
                    "Rows with one key become one node"
                    if source.continues
                    else "So it has a class of its own"
                )
                source.doubts.append(
                    f"{listed(fields)} is the key of {self._short(iri)}, "
                    f"but repeats or has gaps here. {then}."
                )
                if not source.continues:
                    continue
            source.iri, source.features, source.declared = iri, features, True
            source.key, source.key_doubt = fields, None
            if wanted:
                self._compare_keys(source, self._registered.source(iri, wanted))
            elif iri in self._registered.uses and not source.array:
                source.doubts.append(
                    f"{self._short(iri)} has no key, so a row that is registered too counts twice."
                )
            return

    def _compare_keys(self, source: Source, known: Source) -> None:
        source.referrers, name = known.referrers, self._short(source.iri)
        if (
            source.table
            and self._registered.load(known)
            and (count := self._values.shared(source, source.key, known, known.key))
        ):
            source.doubts.append(
                f"{count:,} of its keys are those of a registered {name}, and add to that node."
            )

    def _classes(self, source: Source) -> Iterator[str]:
        """The surest first. Shared columns prove nothing: most things have an id and a name."""
        if source.continues and (iri := self._registered.class_of(source.continues)):
            yield iri
            return
        names = {folded(source.name), "".join(source.noun)}
        classes = sorted(
            self._ontology.superclasses, key=lambda c: (c not in self._registered.uses, c)
        )
        yield from (each for each in classes if names & self._registered.names(each))
        for iri in classes if len(source.key) == 1 and source.table else ():
            key = self._ontology.keys.get(iri)
            is_single = key and key.owner == iri and len(key.features) == 1
            if key and is_single and self._is_about(source, iri, key.features[0]):
                source.doubts.append(
                    f"Its key and values suggest that it holds {self._short(iri)}."
                )
                yield iri

    def _is_about(self, source: Source, iri: str, key: str) -> bool:
        (field,) = source.key
        if not self._fits(source, field, key, own=True):
            return False
        if naming(identified(field.words) or (), noun(local_name(iri))) == 3:
            return True
        # Serial numbers overlap by chance, so a text must agree too, key by key.
        texts = [each for each in source.fields if each.datatype == STRING and each is not field]
        for feature in (
            self._registered.uses.get(iri, {}) if self._overlaps(source, field, iri, key) else ()
        ):
            known = self._registered.source(iri, [key, feature])
            if feature != key and self._is_text(feature) and self._registered.load(known):
                both = self._values.shared(source, [field], known, known.fields[:1])
                for text in texts:
                    agreeing = self._values.shared(source, [field, text], known, known.fields)
                    if (
                        agreeing >= both * _SAME_VALUES
                        and self._values.distinct(source, [text]) > source.rows / 2
                    ):
                        return True
        return False

    def features(self, source: Source, iri: str) -> dict[Field, str]:
        """`iri` is its class, or empty for a new one. No feature is given to two fields."""
        used = self._registered.uses.get(iri, {})
        own = [each for each in used if each in self._ontology.features]
        keys = self._ontology.keys[iri].features if iri in self._ontology.keys else ()
        found: dict[Field, str] = {}

        def names(field: Field) -> list[str]:
            labels = (folded(each.label) for each in field.columns.values())
            return ["".join((*source.noun, *field.words)), *labels, "".join(field.words)]

        def by_column(field: Field) -> list[str]:
            return [each for each in own if used[each].intersection(names(field)[1:])]

        def by_name(field: Field) -> list[str]:
            options = [each for name in names(field) for each in self._by_name.get(name, ())]
            if identified(field.words) == ():  # `id` is of its own table, whatever has that label
                options = [
                    each
                    for each in options
                    if folded(local_name(each)) in names(field)
                    or each in keys
                    or not self._is_used(each)
                ]
            return sorted(options, key=lambda each: each not in own)

        def by_short_name(field: Field) -> list[str]:
            return [each for each in own if abbreviates(field.words, words(local_name(each)))]

        def by_values(field: Field) -> list[str]:
            texts = (each for each in own if each not in found.values() and self._is_text(each))
            return [
                t
                for t in texts
                if field.datatype == STRING and self._overlaps(source, field, iri, t)
            ]

        for options in (by_column, by_name, by_short_name, by_values):
            for field in (each for each in source.fields if each not in found):
                free = [
                    f for f in options(field) if f not in found.values() and self.allows(iri, f)
                ]
                feature = next((f for f in free if self._fits(source, field, f, f in own)), None)
                if feature:
                    found[field] = feature
                if feature and options in (by_short_name, by_values):
                    how = "values" if options is by_values else "name"
                    field.doubts.append(
                        f"By its {how}, {field.label} is taken for {self._short(feature)}."
                    )
                elif free and not feature and free[0] in own:
                    field.doubts.append(
                        f"{field.label} has values outside the range of {self._short(free[0])}, "
                        "so it has a feature of its own. Widen the range to use that one for both."
                    )
        return found

    def allows(self, subject: str, property: str, target: str = "") -> bool:
        """Its domain and range would put neither end in a class that it is not in."""
        follows, above = self._ontology.properties[property], self._ontology.superclasses
        ends = ((subject, follows.subject_classes), (target, follows.object_classes))
        return all(implied <= above.get(iri, frozenset()) for iri, implied in ends)

    def _fits(self, source: Source, field: Field, feature: str, own: bool) -> bool:
        """For a feature that is the class's `own`, digits may be text."""
        wanted, has = self._ontology.features.get(feature), field.datatype
        if has is None or wanted == has:
            return True
        if wanted is None:
            return True
        if wanted == STRING:
            return own or not self._is_used(feature)
        # Text that does not look like the type may still be one, as `yes` is a boolean.
        near = primitive(wanted) in (has, *_WIDER.get(has, ()))
        chosen = own or not self._is_used(feature)
        if has == STRING and primitive(wanted) in NUMERIC:  # `007` would lose its zeros
            chosen = (
                chosen
                and bool(source.table)
                and not self._values.any(source.table, sql.matches(field.sql, r"\W*0\d.*"))
            )
        return (
            bool(source.table)
            and (near or chosen)
            and parses_as(source, field, wanted, self._values)
        )

    def _is_used(self, feature: str) -> bool:
        return any(feature in each for each in self._registered.uses.values())

    def _is_text(self, feature: str) -> bool:
        return feature in self._ontology.features and self._registered.range(feature) == STRING

    def _overlaps(self, source: Source, field: Field, iri: str, feature: str) -> bool:
        known = self._registered.source(iri, [feature])
        return (
            bool(source.table)
            and self._registered.load(known)
            and self._values.overlap(source, field, known, known.fields[0]) >= _SAME_VALUES
        )

    def _short(self, iri: str) -> str:
        return self._ontology.short(iri)
