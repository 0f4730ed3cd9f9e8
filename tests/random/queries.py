"""Random queries over a world. Patterns follow its triples, so that most have solutions.

Where Oxigraph departs from the specification, it is asked the same thing in other words:
«this¦that» is `this` for Bolster and `that` for Oxigraph.
"""

import re
from itertools import count

import pyoxigraph as ox

from tests.random.worlds import EX, TYPE, VALUES, XSD, literal

NUMBERS = ("integer", "decimal", "double")
ORDERED = (*NUMBERS, "string", "date", "dateTime")  # Oxigraph has no `<` for booleans
SORTABLE = (*NUMBERS, "string", "boolean", "date")


def sort_of(term):
    if isinstance(term, ox.Literal):
        return "any" if term.language else term.datatype.value.removeprefix(XSD)
    return "node"


def wording(text, for_oxigraph):
    while "«" in text:
        text = re.sub("«([^«¦]*)¦([^«»]*)»", r"\2" if for_oxigraph else r"\1", text)
    return text


class Queries:
    """A scope maps each variable to its sort and to a term that it may well take."""

    def __init__(self, random, world):
        self.random = random
        self.world = world
        self.triples = world.triples()
        self.in_part_of_graph = False
        self.names = (f"?v{i}" for i in count())

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, options):
        return self.random.choice(list(options))

    def query(self):
        """The text, and whether its solutions have one order."""
        head = f"PREFIX : <{EX}> PREFIX xsd: <{XSD}>\n"
        scope = {}
        dataset = self.dataset() if self.chance(0.06) else ""
        self.in_part_of_graph = bool(dataset)
        pattern = self.group(scope, {}, self.random.randint(0, 3))
        if self.chance(0.04):
            return f"{head}ASK {dataset} WHERE {{ {pattern} }}", False
        if scope and self.chance(0.06):
            places = ([*scope, "_:b", ":s"], [":p", ":p", *scope], [*scope, "_:c", "1"])
            template = (" ".join(map(self.pick, places)) for _ in range(self.random.randint(1, 3)))
            where = f"{dataset} WHERE {{ {pattern} }}"
            return f"{head}CONSTRUCT {{ {' . '.join(template)} }} {where}", False
        text, _, ordered = self.select(scope, f"{dataset} WHERE {{ {pattern} }}")
        return head + text, ordered

    def dataset(self):
        # One default graph: Oxigraph repeats a triple that is in two of them.
        graphs = list(self.world.graphs)
        named = self.random.sample(graphs, self.random.randint(0, len(graphs)))
        return f"FROM {self.pick(graphs)} " + " ".join(f"FROM NAMED {name}" for name in named)

    def select(self, scope, where):
        if self.chance(0.25):
            return self.aggregation(scope, where)
        names = self.random.sample(list(scope), self.random.randint(min(1, len(scope)), len(scope)))
        sortable = [name for name in names if scope[name][0] in SORTABLE]
        distinct = "DISTINCT " * self.chance(0.3)
        if sortable and self.chance(0.3):
            # Only what is sorted is selected, so that ties cannot be told apart.
            keys = " ".join(self.pick([name, f"DESC({name})"]) for name in sortable)
            window = self.pick(["", "LIMIT 3", "OFFSET 1", "LIMIT 2 OFFSET 2"])
            text = f"SELECT {distinct}{' '.join(sortable)} {where} ORDER BY {keys} {window}"
            return text, {name: scope[name] for name in sortable}, True
        if not names or self.chance(0.3):
            return f"SELECT {distinct}* {where}", scope, False
        return f"SELECT {distinct}{' '.join(names)} {where}", {n: scope[n] for n in names}, False

    def aggregation(self, scope, where):
        keys = self.random.sample(list(scope), min(len(scope), self.pick([0, 1, 1, 2])))
        selected, items = {key: scope[key] for key in keys}, list(keys)
        for _ in range(self.random.randint(1, 3)):
            call, sort = self.aggregate(scope, keys)
            selected[name := next(self.names)] = sort, None
            items.append(f"({call} AS {name})")
        group = f"GROUP BY {' '.join(keys)}" if keys else ""
        having = f"HAVING (COUNT(*) > {self.pick([0, 1, 2])})" if self.chance(0.2) else ""
        return f"SELECT {' '.join(items)} {where} {group} {having}", selected, False

    def aggregate(self, scope, keys):
        distinct = "DISTINCT " * self.chance(0.3)
        sortable = [name for name in scope if scope[name][0] in SORTABLE]
        match self.pick(["COUNT", "COUNT*", "SUM", "SUM", "AVG", "MIN", "MAX", "SAMPLE", "CONCAT"]):
            case "COUNT" if scope:
                return f"COUNT({distinct}{self.pick(scope)})", "integer"
            case "SUM" | "AVG" as name:
                return f"{name}({distinct}{self.expression(scope, self.pick(NUMBERS), 1)})", "any"
            case "MIN" | "MAX" as name if sortable:
                return f"{name}({(variable := self.pick(sortable))})", scope[variable][0]
            case "SAMPLE" if keys:
                return f"SAMPLE({(key := self.pick(keys))})", scope[key][0]
            case "CONCAT":
                text = f"STR({self.expression(scope, 'string', 1)})"
                return f"STRLEN(GROUP_CONCAT({distinct}{text}; SEPARATOR='--'))", "integer"
        return "COUNT(*)", "integer"

    # Patterns. `outer` has variables to share; `scope` gains those that the pattern binds.

    def group(self, scope, outer, depth):
        parts = [
            self.triple(scope, outer)
            for _ in range(self.pick([1, 1, 2, 2, 3, 4][: 4 + 2 * (not outer)]))
        ]
        for _ in range(self.random.randint(0, 2) if depth else 0):
            parts.append(self.clause(scope, outer, depth - 1))
        if self.chance(0.25):
            parts.append(f"FILTER({self.expression({**outer, **scope}, 'boolean', 2)})")
        return " ".join(parts)

    def clause(self, scope, outer, depth):
        known, inner = {**outer, **scope}, {}
        depth = self.random.randint(0, depth)
        kinds = "OPTIONAL OPTIONAL OPTIONAL UNION MINUS EXISTS BIND BIND VALUES GRAPH SELECT TRIPLE"
        match self.pick([*kinds.split(), "GROUPS"]):
            case "OPTIONAL":
                text = f"OPTIONAL {{ {self.group(inner, known, depth)} }}"
            case "UNION":
                other = {}
                text = f"{{ {self.group(other, known, depth)} }} UNION "
                text += f"{{ {self.group(inner, {**known, **other}, depth)} }}"
                merge(inner, other)
            case "MINUS":
                text = f"MINUS {{ {self.group({}, known, depth)} }}"
            case "EXISTS":
                text = f"FILTER {self.exists(known, depth)}"
            case "BIND":
                sort = self.pick([*NUMBERS, "string", "boolean", "node", "any"])
                text = f"BIND({self.expression(scope, sort, 2)} AS {(name := next(self.names))})"
                inner[name] = "any", None
            case "VALUES":
                text = self.values(inner, known)
            case "GRAPH":
                name = next(self.names) if self.chance(0.6) else self.pick(self.world.graphs)
                before, self.in_part_of_graph = self.in_part_of_graph, True
                text = f"GRAPH {name} {{ {self.group(inner, known, 0)} }}"
                self.in_part_of_graph = before
                if isinstance(name, str):
                    inner[name] = "node", None
                    text += f" FILTER({name} != <urn:bolster:ontology>)"
                    text = f"{{ {text} }}"
            case "SELECT":
                hidden = {}
                select, inner, _ = self.select(hidden, f"{{ {self.group(hidden, known, depth)} }}")
                text = f"{{ {select} }}"
            case "GROUPS":
                hidden = {}
                select, inner, _ = self.aggregation(hidden, f"{{ {self.group(hidden, known, 0)} }}")
                text = f"{self.pick(['', '', 'OPTIONAL', 'MINUS'])} {{ {select} }}"
                if "MINUS" in text:
                    inner = {}
                elif self.chance(0.4):  # again, with other names for what it does not share
                    again = re.sub(r"\?v\d+", lambda v: v[0] + "b" * (v[0] not in known), select)
                    text += f" {{ {again} }}"
            case _:
                text = self.triple(inner, known)
        merge(scope, inner)
        return text

    def exists(self, scope, depth):
        return f"{self.pick(['', 'NOT '])}EXISTS {{ {self.group({}, scope, min(depth, 1))} }}"

    def values(self, inner, known):
        names = self.random.sample(list(known), min(len(known), self.pick([1, 1, 2])))
        names += [next(self.names)] * (not names or self.chance(0.3))
        inner.update({name: known.get(name, ("integer", None)) for name in names})

        def value(sort, term):
            if self.chance(0.15):
                return "UNDEF"
            return (
                str(term)
                if term and not isinstance(term, ox.BlankNode) and self.chance(0.5)
                else self.constant(sort)
            )

        rows = (
            " ".join(value(*inner[name]) for name in names)
            for _ in range(self.random.randint(1, 4))
        )
        return f"VALUES ({' '.join(names)}) {{ {' '.join(f'({row})' for row in rows)} }}"

    def triple(self, scope, outer):
        known = {**outer, **scope}
        names = {term: name for name, (_, term) in known.items() if term is not None}
        nodes = [term for term in names if not isinstance(term, ox.Literal)]
        anchor = self.pick(nodes) if nodes else None
        near = [t for t in self.triples if t[0] == anchor or (t[2] == anchor and self.chance(0.3))]
        s, p, o = self.pick(near or self.triples)
        verb, sort, is_path = str(p), sort_of(o), False
        if self.chance(0.07):
            scope[verb := next(self.names)] = "node", p
            sort = "any"
        elif self.chance(0.3 if sort == "node" and p != TYPE else 0.04):
            verb, sort, is_path = self.path(p, 2), "any", True

        def place(term, sort, constant):
            # Oxigraph finds no path of length zero from a term that the graph lacks.
            allowed = not isinstance(term, ox.BlankNode) and not (is_path and self.in_part_of_graph)
            if allowed and self.chance(constant):
                return str(term)
            shares = term in names and self.chance(0.9 if sort == "node" else 0.3)
            merge(scope, {(name := names[term] if shares else next(self.names)): (sort, term)})
            return name

        subject = place(s, "node" if sort != "any" else "any", 0.07)
        target = place(o, sort, 0.75 if p == TYPE else 0.12)
        other = self.pick(self.triples)[1]
        # Oxigraph drops the duplicates that these two kinds of path should give.
        if is_path and self.chance(0.15):
            options = (f"{{ {subject} {each} {target} }}" for each in (verb, other))
            return f"«{subject} ({verb})|{other} {target}¦{' UNION '.join(options)}» ."
        if is_path and self.chance(0.1) and (ends := {e for e in (subject, target) if e[0] == "?"}):
            spelled = (
                f"SELECT {' '.join(sorted(ends))} {{ {subject} ?p {target} FILTER(?p != {other}) }}"
            )
            if not self.in_part_of_graph:
                return f"«{subject} !{other} {target}¦{{ {spelled} }}» ."
        return f"{subject} {verb} {target} ."

    def path(self, first, depth):
        other = self.pick(p for _, p, o in self.triples if sort_of(o) == "node" or self.chance(0.2))
        a, b = (
            f"({self.path(p, depth - 1)})" if depth > 1 and self.chance(0.3) else p
            for p in (first, other)
        )
        repeated = [f"{a}*", f"{a}+", f"{a}+", f"{a}?", f"({a}|^{b})+", f"(!({first}|^{other}))+"]
        return self.pick([*repeated, f"{a}/{b}", f"{a}/^{a}", f"^{a}"])

    # Expressions

    def constant(self, sort):
        if sort == "any":
            sort = self.pick(["node", *VALUES])
        if sort == "node":
            return str(
                self.pick(
                    [t for triple in self.triples for t in triple if isinstance(t, ox.NamedNode)]
                )
            )
        return str(literal(self.pick(VALUES[sort]), sort))

    def expression(self, scope, sort, depth):
        if self.chance(0.04):  # of the wrong type; no date, as Oxigraph can subtract those
            sort = self.pick(["node", "string", "boolean", *NUMBERS])
        if depth == 0 or self.chance(0.15 if sort != "boolean" else 0.03):
            alike = [
                n
                for n, (s, _) in scope.items()
                if s in (sort, "any") or sort == "any" or (s in NUMBERS and sort in NUMBERS)
            ]
            return self.pick(alike) if alike and self.chance(0.8) else self.constant(sort)
        form = self.pick(FORMS.get("number" if sort in NUMBERS else sort, []) + FORMS["any"])
        compared = self.pick([s for s, _ in scope.values()] or ["integer"])
        sorts = {
            "N": sort if sort in NUMBERS else self.pick(NUMBERS),
            "S": "string",
            "B": "boolean",
            "T": "dateTime",
            "R": "node",
            "X": compared,
            "A": "any",
            "=": sort,
        }
        holes = {
            "V": lambda: self.pick(scope or ["?none"]),
            "K": lambda: self.constant(compared),
            "L": lambda: self.constant(compared if compared in ORDERED else "integer"),
            "E": lambda: self.exists(scope, 0),
            **{
                key: lambda each=each: self.expression(scope, each, depth - 1)
                for key, each in sorts.items()
            },
        }
        if form in ("*", "/"):
            # Oxigraph fails to multiply or divide zero by a fraction.
            a, b = holes["N"](), holes["N"]()
            zero = (
                f"{a} + 0 = 0 && {b} + 0 != 0" if form == "/" else f"({a} + 0 = 0 || {b} + 0 = 0)"
            )
            fallback = f"IF({zero} && isNumeric({a}) && isNumeric({b}), 0.0, 1/0)"
            return f"«({a} {form} {b})¦COALESCE({a} {form} {b}, {fallback})»"
        first, *rest = form.split("§")
        return first + "".join(holes[piece[0]]() + piece[1:] for piece in rest)


def merge(scope, more):
    for name, (sort, term) in more.items():
        scope[name] = (sort if scope.get(name, (sort,))[0] == sort else "any"), term


# After §: Number, String, Boolean, Time, Resource, Any, the same sort (=), a sort that is in scope
# (X), a constant (K) or Literal of that sort, a Variable, or an EXISTS.
FORMS = {
    "any": ["IF(§B, §=, §=)", "COALESCE(§=, §=)"],
    "node": ["DATATYPE(§A)", "IRI(CONCAT('http://example.org/n/', ENCODE_FOR_URI(§S)))"],
    "number": [
        *("(§N + §N)", "(§N - §N)", "*", "/") * 2,
        *(f"{name}(§N)" for name in ("-", "ABS", "CEIL", "FLOOR", "ROUND")),
        *(f"{name}(§T)" for name in ("YEAR", "MONTH", "DAY", "HOURS", "MINUTES", "SECONDS")),
        *(f"xsd:{name}(§{hole})" for name in NUMBERS for hole in "NS"),
        "STRLEN(§S)",
    ],
    "string": [
        *(f"{name}(§S)" for name in ("UCASE", "LCASE", "ENCODE_FOR_URI", "MD5", "SHA1", "SHA512")),
        *(f"{name}(§S, §S)" for name in ("CONCAT", "STRBEFORE", "STRAFTER")),
        *("STR(§R)", "STR(§X)", "xsd:string(§X)", "LANG(§A)", "TZ(§T)", "STR(TIMEZONE(§T))"),
        *("SUBSTR(§S, 2)", "SUBSTR(§S, 1, 2)", "REPLACE(§S, '(a)|[0-9]', '<$1>')"),
        "STRLANG(§S, 'en')",
    ],
    "boolean": [
        # Oxigraph takes `<` on one IRI and itself as false, not an error, so one side is literal.
        *("(§X = §X)", "(§X != §X)", "(§X < §L)", "(§L >= §X)", "(§S < §L)", "(§T >= §L)"),
        *(f"(§V {operator} §K)" for operator in ("=", "!=")),
        *("(§V <= §L)", "(§V > §L)"),
        *("(§N < (+(§N)))", "(§N = §N)", "(§A = §A)", "sameTerm(§X, §X)", "(§V IN (§K, §K))"),
        *(
            "(§X NOT IN (§K, §X))",
            "(§B && §B)",
            "(§B || §B)",
            "(!(§B))",
            "BOUND(§V)",
            "(!BOUND(§V))",
        ),
        *(f"{name}(§A)" for name in ("isIRI", "isBlank", "isLiteral", "isNumeric", "xsd:boolean")),
        *(f"{name}(§S, §S)" for name in ("CONTAINS", "STRSTARTS", "STRENDS")),
        *(
            "REGEX(§S, '^a.?$', 'i')",
            "LANGMATCHES(LANG(§A), 'en')",
            "(STRDT(§S, xsd:integer) = 7)",
            "§E",
        ),
    ],
}
