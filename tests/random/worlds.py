"""A random project, and the graph that it stands for, built with no help from Bolster."""

import csv
import json
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
import pyoxigraph as ox

from tests.support import make_project

EX = "http://example.org/"
XSD = "http://www.w3.org/2001/XMLSchema#"
TYPE = ox.NamedNode("http://www.w3.org/1999/02/22-rdf-syntax-ns#type")
VALUES = {
    "integer": ["0", "1", "2", "3", "-4", "7", "12", "2000000"],
    "decimal": ["0", "1", "1.5", "-2.25", "0.125", "10.1", "1234567.891"],
    "double": ["0", "1", "0.5", "-2.5", "3", "1024.25"],
    "string": [
        "a",
        "b",
        "A",
        "ab",
        "007",
        "7",
        "a-b",
        "O'Neil Bay",
        "Zoë K",
        "C++",
        'x"y,z',
        "a/b",
    ],
    "boolean": ["true", "false"],
    "date": ["2020-01-01", "2020-02-29", "1999-12-31"],
    "dateTime": [
        "2020-01-01T00:00:00Z",
        "2020-01-01T02:00:00+02:00",
        "2021-06-15T23:30:05.25-04:30",
    ],
}
KEY_VALUES = {
    "integer": ["1", "2", "3", "7", "-1", "12"],
    "string": ["a", "b", "a-b", "b-a", "7", "007", "O'Neil Bay", "Zoë K", "C++", "a/b", "50%"],
    "date": VALUES["date"],
    "decimal": ["1", "1.5", "0.25"],
}
ARROW = {
    "integer": (pa.int64(), int),
    "decimal": (pa.decimal128(12, 3), Decimal),
    "double": (pa.float64(), float),
    "boolean": (pa.bool_(), lambda text: text == "true"),
    "date": (pa.date32(), date.fromisoformat),
}


def iri(name):
    return ox.NamedNode(EX + name)


def literal(text, datatype):
    return ox.Literal(text, datatype=ox.NamedNode(XSD + datatype))


@dataclass
class Family:
    """A class with its subclasses, which all share a key, or have none."""

    classes: list
    key: list
    template: str | None

    def node(self, values):
        safe = [
            "".join(c if ord(c) > 160 else quote(c, safe="") for c in value) for value in values
        ]
        if self.template is None:
            return iri("/".join([self.classes[0], *safe]))
        return ox.NamedNode(self.template.format(**dict(zip(self.key, safe, strict=True))))


@dataclass
class World:
    families: list = field(default_factory=list)
    features: dict = field(default_factory=dict)  # name: datatype
    links: dict = field(default_factory=dict)  # name: the families at its two ends
    owners: dict = field(default_factory=dict)  # feature: the only family that may have it
    axioms: list = field(default_factory=list)
    graphs: dict = field(default_factory=dict)  # name: triples
    given: dict = field(default_factory=dict)  # a key's features: its values in the rows so far

    def triples(self):
        return sorted({t for graph in self.graphs.values() for t in graph}, key=str)

    def store(self):
        store = ox.Store()
        for name, triples in self.graphs.items():
            store.add_graph(name)
            store.extend(ox.Quad(*t, graph) for t in triples for graph in (name, ox.DefaultGraph()))
        return store


def draw_world(random, root):
    world = World()
    for i in range(random.randint(2, 4)):
        draw_family(random, world, f"C{i}", keyed=i == 0 or random.random() < 0.7)
    draw_features(random, world)
    draw_links(random, world)
    (root / "wrappers").mkdir(parents=True)
    files, views = {}, []
    for i in range(random.randint(2, 5)):
        # Often another version of an earlier wrapper's source, so that they overlap.
        views.append(
            random.choice(views) if views and random.random() < 0.4 else draw_view(random, world)
        )
        files[f"w{i}.yaml"] = draw_wrapper(random, world, f"w{i}", views[-1], root / "wrappers")
    if random.random() < 0.3:
        files["rdf.yaml"] = draw_rdf(random, world, root / "wrappers")
    world.graphs = {name: closed(triples, world.axioms) for name, triples in world.graphs.items()}
    axioms = "".join(
        f":{a} {axiom} {b if ':' in b or '(' in b else ':' + b} .\n" for a, axiom, b in world.axioms
    )
    make_project(root, axioms, files)
    return world


def draw_family(random, world, name, keyed):
    classes = [name, *(f"{name}{letter}" for letter in "ab"[: random.randint(0, 2)])]
    world.axioms += [(each, "a", "owl:Class") for each in classes]
    for i, each in enumerate(classes[1:], 1):
        axiom = "owl:equivalentClass" if random.random() < 0.2 else "rdfs:subClassOf"
        world.axioms.append((each, axiom, random.choice(classes[:i])))
    if random.random() < 0.4:
        world.axioms.append((name, "rdfs:subClassOf", "Thing"))
    key = [f"{name.lower()}k{i}" for i in range(random.choice([1, 1, 2]) if keyed else 0)]
    template = None
    if key and random.random() < 0.6:
        # Families may share the start of a template, so that their IRIs can be the same.
        holes = random.choice(["/", "-", "_", "/x/"]).join(f"{{{each}}}" for each in key)
        template = EX + random.choice(["n/", "n/", "m/", "n/a"]) + holes
        world.axioms.append((name, "bol:iriTemplate", json.dumps(template)))
    family = Family(classes, key, template)
    world.families.append(family)
    if key:
        world.axioms.append((name, "owl:hasKey", "(" + " ".join(":" + each for each in key) + ")"))
    for each in key:
        declare_feature(
            world, each, random.choice(["integer"] * 3 + ["string"] * 3 + [*KEY_VALUES])
        )
        world.owners[each] = family


def declare_feature(world, name, datatype):
    world.features[name] = datatype
    world.axioms += [(name, "a", "owl:DatatypeProperty"), (name, "rdfs:range", f"xsd:{datatype}")]


def draw_features(random, world):
    plain = []
    for i in range(random.randint(4, 7)):
        declare_feature(world, name := f"f{i}", random.choice(["integer", "string", *VALUES]))
        alike = [each for each in plain if world.features[each] == world.features[name]]
        if alike and random.random() < 0.4:
            axiom = random.choice(["rdfs:subPropertyOf", "owl:equivalentProperty"])
            world.axioms.append((name, axiom, random.choice(alike)))
        elif random.random() < 0.3:
            world.owners[name] = family = random.choice(world.families)
            world.axioms.append((name, "rdfs:domain", random.choice(family.classes)))
        else:
            plain.append(name)


def draw_links(random, world):
    for i in range(random.randint(2, 4)):
        name, start = f"l{i}", random.choice(world.families)
        end = start if random.random() < 0.4 else random.choice(world.families)
        world.links[name] = start, end
        world.axioms.append((name, "a", "owl:ObjectProperty"))
        for axiom, family in (("rdfs:domain", start), ("rdfs:range", end)):
            if random.random() < 0.4:
                world.axioms.append((name, axiom, random.choice(family.classes)))
        if random.random() < 0.3:
            world.axioms.append((name, "rdfs:subPropertyOf", "related"))
        if random.random() < 0.25:
            world.axioms.append((f"{name}back", "owl:inverseOf", name))
        if start is end and random.random() < 0.25:
            world.axioms.append((name, "a", "owl:SymmetricProperty"))


def draw_view(random, world):
    """Nodes, each as its family, class and features; and links between their positions."""
    families, links = [random.choice(world.families)], []
    for _ in range(random.choice([0, 1, 1, 2])):
        name = random.choice(list(world.links))
        ends = []
        for family in world.links[name]:
            known = [i for i, each in enumerate(families) if each is family and i not in ends]
            if not known or random.random() < 0.2:
                families.append(family)
                known = [len(families) - 1]
            ends.append(random.choice(known))
        links.append((ends[0], name, ends[1]))
    nodes = []
    for family in families:
        free = [f for f in world.features if f[0] == "f" and world.owners.get(f, family) is family]
        features = random.choices(free, k=random.choice([0, 1, 2, 3])) if free else []
        nodes.append((family, random.choice(family.classes), [*family.key, *features]))
    return nodes, links


def draw_wrapper(random, world, name, view, folder):
    nodes, links = view
    columns = {f"n{i}c{j}": f for i, (_, _, fs) in enumerate(nodes) for j, f in enumerate(fs)}
    rows = draw_rows(
        random,
        world,
        columns,
        keys=[c for c, f in columns.items() if f in nodes[0][0].key and c[1] == "0"],
    )
    rows = with_repeats(random, world, with_references(random, world, nodes, rows), columns)
    text = [f"?n{i} a :{kind} ." for i, (_, kind, _) in enumerate(nodes)]
    text += [f"?{column[:2]} :{feature} ?{column} ." for column, feature in columns.items()]
    text += [f"?n{start} :{link} ?n{end} ." for start, link, end in links]
    graph = iri("shared") if random.random() < 0.2 else ox.NamedNode(f"urn:bolster:wrapper:{name}")
    triples = world.graphs.setdefault(graph, set())
    for row in rows:
        terms = []
        for i, (family, kind, _) in enumerate(nodes):
            key = [row[f"n{i}c{j}"] for j in range(len(family.key))]
            terms.append(
                ox.BlankNode(f"{name}n{i}r{row['row']}")
                if not key
                else None
                if None in key
                else family.node(key)
            )
            triples.add((terms[i], TYPE, iri(kind)))
        for column, feature in columns.items():
            value = row[column] and literal(row[column], world.features[feature])
            triples.add((terms[int(column[1])], iri(feature), value))
        triples.update((terms[start], iri(link), terms[end]) for start, link, end in links)
    triples -= {triple for triple in triples if None in triple}
    format = random.choice(["csv", "tsv", "json", "jsonl", "parquet"])
    types = {"row": "integer", **{column: world.features[f] for column, f in columns.items()}}
    cut = random.randint(0, len(rows)) if random.random() < 0.4 else len(rows)
    for part, chunk in enumerate([rows[:cut], rows[cut:]]):
        write_rows(random, folder / f"{name}-{part}.{format}", chunk, types)
    read = {"path": f"{name}-*.{format}"}
    return json.dumps(
        {"read": read, "view": "\n".join(text), "graph": graph.value, "on_missing_key": "skip"}
    )


def draw_rows(random, world, columns, keys):
    nulls = {column: random.choice([0, 0, 0.15, 0.4]) for column in columns}
    rows = []
    for _ in range(random.randint(1, 7)):
        row = {}
        for column, feature in columns.items():
            pool = (VALUES if feature[0] == "f" else KEY_VALUES)[world.features[feature]]
            row[column] = None if random.random() < nulls[column] else random.choice(pool)
        rows += [row] * random.choice([1, 1, 1, 2])
    if keys and random.random() < 0.6:  # so that the key can be proven
        rows = list({tuple(row[key] for key in keys): row for row in rows}.values())
    return rows


def with_references(random, world, nodes, rows):
    """Often a linked node is one that earlier rows gave, so that a foreign key holds."""
    for i, (family, _, _) in enumerate(nodes):
        names = [f"n{i}c{j}" for j in range(len(family.key))]
        known = world.given.setdefault(tuple(family.key), [])
        if i and known and random.random() < 0.6:
            rows = [row | dict(zip(names, random.choice(known), strict=True)) for row in rows]
        elif not i:
            known += [[row[name] for name in names] for row in rows]
    return rows


def with_repeats(random, world, rows, columns):
    """Numbered. Often one row comes again, as it was or with other values for some features."""
    if random.random() < 0.4:
        plain = [column for column, feature in columns.items() if feature[0] == "f"]
        changed = random.sample(plain, min(len(plain), random.choice([0, 1, 1, 2])))
        other = {c: random.choice([None, *VALUES[world.features[columns[c]]]]) for c in changed}
        rows = [*rows, random.choice(rows) | other]
    return [{**row, "row": str(i)} for i, row in enumerate(rows)]


def write_rows(random, path, rows, types):
    names = random.sample(list(types), len(types))
    if path.suffix in (".csv", ".tsv"):
        with path.open("w", newline="", encoding="utf-8") as out:
            writer = csv.DictWriter(out, names, delimiter="," if path.suffix == ".csv" else "\t")
            writer.writeheader()
            writer.writerows(rows)
    elif path.suffix == ".parquet":
        arrays = {}
        for name in names:
            kind, parse = ARROW.get(
                types[name] if random.random() < 0.8 else "", (pa.string(), str)
            )
            arrays[name] = pa.array([row[name] and parse(row[name]) for row in rows], kind)
        pq.write_table(pa.table(arrays), path)
    else:
        bare = {
            name for name in names if types[name] in ("integer", "decimal", "double", "boolean")
        }
        records = [
            ", ".join(
                f'"{name}": {row[name] if row[name] and name in bare else json.dumps(row[name])}'
                for name in names
                if row[name] or i == 0 or random.random() < 0.5
            )
            for i, row in enumerate(rows)
        ]
        lines = ["{" + record + "}" for record in records]
        path.write_text(
            "\n".join(lines) if path.suffix == ".jsonl" else f"[{','.join(lines)}]",
            encoding="utf-8",
        )


def draw_rdf(random, world, folder):
    """An RDF file that says more about the mapped nodes."""
    mapped = [s for s, _, _ in world.triples() if isinstance(s, ox.NamedNode)]
    nodes = [*mapped, iri("other"), ox.BlankNode("x"), ox.BlankNode("y")]
    lines = []
    for _ in range(random.randint(1, 8)):
        feature = random.choice(list(world.features))
        datatype = world.features[feature]
        predicate, value = random.choice(
            [
                (TYPE, iri(random.choice(random.choice(world.families).classes))),
                (iri(random.choice(list(world.links))), random.choice(nodes)),
                (iri(feature), literal(random.choice(VALUES[datatype]), datatype)),
                (
                    iri("label"),
                    ox.Literal(random.choice("ab"), language=random.choice(["en", "nl"])),
                ),
            ]
        )
        triple, name = (
            (random.choice(nodes), predicate, value),
            random.choice([None, iri("shared"), iri("g")]),
        )
        world.graphs.setdefault(name or ox.NamedNode("urn:bolster:wrapper:rdf"), set()).add(triple)
        lines.append(" ".join(map(str, [*triple, *filter(None, [name])])) + " .\n")
    world.graphs.setdefault(ox.NamedNode("urn:bolster:wrapper:rdf"), set())
    (folder / "more.nq").write_text("".join(lines), encoding="utf-8")
    return "read: {path: more.nq}"


def closed(triples, axioms):
    """Applies each axiom to each triple until nothing is new."""
    while (
        new := {t for triple in triples for axiom in axioms for t in follows(triple, *axiom)}
        - triples
    ):
        triples = triples | new
    return triples


def follows(triple, a, axiom, b):
    s, p, o = triple
    both_ways = axiom in ("owl:equivalentClass", "owl:equivalentProperty", "owl:inverseOf")
    for x, y in [(a, b), (b, a)] if both_ways else [(a, b)]:
        if axiom in ("rdfs:subClassOf", "owl:equivalentClass") and (p, o) == (TYPE, iri(x)):
            yield s, TYPE, iri(y)
        if p != iri(x):
            continue
        if axiom in ("rdfs:subPropertyOf", "owl:equivalentProperty"):
            yield s, iri(y), o
        elif axiom == "rdfs:domain":
            yield s, TYPE, iri(y)
        elif axiom == "rdfs:range" and not isinstance(o, ox.Literal):
            yield o, TYPE, iri(y)
        elif axiom == "owl:inverseOf":
            yield o, iri(y), s
        elif y == "owl:SymmetricProperty":
            yield o, p, s
