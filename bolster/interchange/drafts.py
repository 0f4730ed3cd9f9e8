"""The files that an import writes, before they are text."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from bolster.model.declaration import NO_VIEW
from bolster.model.ontology import Ontology
from bolster.model.terms import Iri
from bolster.vocabulary import PREFIXES, TYPE

_ORDER = """source read columns unnest joins attributes where nodes literals graph
on_missing_key""".split()
_LOCAL = r"[A-Za-z_][A-Za-z0-9_-]*"


@dataclass
class Draft:
    """A wrapper's keys, and the triples of its view as they are written."""

    name: str
    keys: dict[str, Any]
    triples: list[tuple[str, str, str]] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)
    needed: set[str] = field(default_factory=set)  # the columns that its subjects are made of

    @property
    def path(self) -> str:
        return f"wrappers/{self.name}.yaml"

    def section(self, key: str) -> dict[str, Any]:
        found: dict[str, Any] = self.keys.setdefault(key, {})
        return found

    def text(self) -> str:
        keys = {key: self.keys[key] for key in _ORDER if self.keys.get(key)}
        keys["view"] = turtle(self.triples) or NO_VIEW
        head = "".join(f"# {re.sub(r'[^ -~¡-ɏ]', '?', line)}\n" for line in self.comments)
        return head + yaml.dump(
            keys, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=999
        )


@dataclass
class Import:
    drafts: list[Draft]
    files: dict[str, str]  # the others, by their path in the project
    notes: list[str]  # what was decided beyond the mapping's own words


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = "|" if "\n" in data else '"' if "'" in data and '"' not in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_dict(self, data: Any) -> yaml.MappingNode:
        """A rule for one column or variable stays on its line."""
        self._depth = getattr(self, "_depth", 0) + 1
        node = self.represent_mapping("tag:yaml.org,2002:map", data, self._depth > 2)
        self._depth -= 1
        return node


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(dict, _Dumper.represent_dict)


def turtle(triples: Iterable[tuple[str, str, str]]) -> str:
    """With each subject named once."""
    by_subject: dict[str, list[str]] = {}
    for subject, predicate, target in dict.fromkeys(triples):
        by_subject.setdefault(subject, []).append(f"{predicate} {target}")
    return "".join(f"{s} " + " ;\n    ".join(rest) + " .\n" for s, rest in by_subject.items())


class Names:
    """Hands out names that differ even where letter case is ignored."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}

    def new(self, wanted: str, otherwise: str = "v") -> str:
        stem = re.sub(r"[^A-Za-z0-9_]+", "_", wanted).strip("_")[:80] or otherwise
        name, number = stem, 1
        while name.lower() in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name.lower())
        return name


class Vocabulary:
    """Writes IRIs with the prefixes that will be known, and collects what the ontology lacks."""

    def __init__(self, ontology: Ontology, offered: Mapping[str, str], taken: Iterable[str]):
        """A prefix that is `taken` stands in an ontology file, and must keep its meaning."""
        self.ontology = ontology
        reserved = {*taken, *ontology.prefixes}
        self._new = {p: ns for p, ns in offered.items() if p not in reserved}
        self._prefixes = {**self._new, **ontology.prefixes}
        self._used: set[str] = set()
        self._axioms: list[tuple[str, str, str]] = []

    def name(self, iri: str) -> str:
        fits = [
            (len(iri) - len(namespace), prefix)
            for prefix, namespace in self._prefixes.items()
            if iri.startswith(namespace) and re.fullmatch(_LOCAL, iri[len(namespace) :])
        ]
        if not fits:
            return str(Iri(iri))
        length, prefix = min(fits, key=lambda fit: fit[0])
        self._used.add(prefix)
        return f"{prefix}:{iri[-length:]}"

    def verb(self, iri: str) -> str:
        return "a" if iri == TYPE else self.name(iri)

    def state(self, subject: str, predicate: str, target: str | tuple[str, ...]) -> None:
        """A tuple is a list of IRIs."""
        written = (
            self.name(target)
            if isinstance(target, str)
            else f"({' '.join(map(self.name, target))})"
        )
        self._axioms.append((self.name(subject), self.verb(predicate), written))

    def text(self, origin: str) -> str | None:
        """The ontology file, if one is needed. All views must have been written by now."""
        if not self._axioms and self._used.isdisjoint(self._new):
            return None
        known = {**PREFIXES, **self._prefixes}
        head = "".join(f"@prefix {p}: <{known[p]}> .\n" for p in sorted(self._used))
        return f"# The terms that {origin!a} adds.\n{head}\n{turtle(self._axioms)}"
