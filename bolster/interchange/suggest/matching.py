"""Matching a source's fields to the ontology's features."""

from bolster.interchange.suggest.datatypes import parses_as
from bolster.interchange.suggest.model import Field, Source
from bolster.interchange.suggest.registered import Registered
from bolster.interchange.suggest.values import MOST, Values
from bolster.model.datatypes import NUMERIC, holds, primitive
from bolster.model.names import abbreviates, folded, identified, words
from bolster.model.terms import local_name
from bolster.sql import text as sql
from bolster.vocabulary import STRING


class Matcher:
    def __init__(self, registered: Registered, values: Values) -> None:
        self._registered, self._ontology, self._values = registered, registered.ontology, values
        self._by_name: dict[str, list[str]] = {}
        for feature in sorted(self._ontology.features):
            for name in registered.names(feature):
                self._by_name.setdefault(name, []).append(feature)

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
            texts = (each for each in own if each not in found.values() and self.is_text(each))
            return [
                t
                for t in texts
                if field.datatype == STRING and self.overlaps(source, field, iri, t)
            ]

        for options in (by_column, by_name, by_short_name, by_values):
            for field in (each for each in source.fields if each not in found):
                free = [
                    f for f in options(field) if f not in found.values() and self.allows(iri, f)
                ]
                feature = next((f for f in free if self.fits(source, field, f, f in own)), None)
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

    def fits(self, source: Source, field: Field, feature: str, own: bool) -> bool:
        """Whether the feature's range holds the field's values."""
        wanted, has = self._ontology.features.get(feature), field.datatype
        if has is None or wanted is None or wanted == has:
            return True
        # Another class's feature may just share a name, so only a like type will do for it.
        is_meant = own or not self._is_used(feature)
        if wanted == STRING or not source.table:
            return is_meant and wanted == STRING
        leading_zero = sql.matches(field.sql, r"\W*0\d.*")
        if primitive(wanted) in NUMERIC and self._values.any(source.table, leading_zero):
            return False
        is_alike = holds(wanted, has)
        return (is_meant or is_alike) and parses_as(source, field, wanted, self._values)

    def _is_used(self, feature: str) -> bool:
        return any(feature in each for each in self._registered.uses.values())

    def is_text(self, feature: str) -> bool:
        return feature in self._ontology.features and self._registered.range(feature) == STRING

    def overlaps(self, source: Source, field: Field, iri: str, feature: str) -> bool:
        known = self._registered.source(iri, [feature])
        return (
            bool(source.table)
            and self._registered.load(known)
            and self._values.overlap(source, field, known, known.fields[0]) >= MOST
        )

    def _short(self, iri: str) -> str:
        return self._ontology.short(iri)
