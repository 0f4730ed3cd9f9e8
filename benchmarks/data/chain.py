"""Five concepts in a chain, each spread over many wrappers with columns of their own."""

from pathlib import Path
from random import Random

import duckdb
import yaml

from benchmarks import cache
from benchmarks.model import Case, Data, Query

_CONCEPTS = range(5)
_ROWS = 100_000  # for each concept, at scale 1
_PREFIXES = """@prefix : <http://example.org/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""


def data(folder: Path, scale: float, each: int, unrelated: int = 0) -> Data:
    """`each` wrappers for each concept, and `unrelated` more, each with a concept of its own."""
    name, rows = f"chain-{scale:g}-{each}", max(int(_ROWS * scale) // each, 1)
    files = cache.cached(name, lambda out: _generate(out, each, rows))
    project = folder / f"{name}-{unrelated}"
    for part in ("ontology", "wrappers"):
        (project / part).mkdir(parents=True)
    concepts = [*_CONCEPTS, *(f"Other{number}" for number in range(unrelated)), "New"]
    (project / "ontology/chain.ttl").write_text(_PREFIXES + "".join(map(_concept, concepts)))
    for c in _CONCEPTS:
        for w in range(each):
            view = f"?x a :C{c} ; :id{c} ?id{w} ; :value{c} ?value{w}"
            view += f" ; :next{c} [ :id{c + 1} ?next{w} ]" if c + 1 in _CONCEPTS else ""
            wrapper = {"read": {"path": f"{files}/c{c}w{w}.parquet"}, "view": view}
            (project / f"wrappers/c{c}w{w}.yaml").write_text(yaml.safe_dump(wrapper))
    for number in range(unrelated):
        text = small_wrapper(project, f"other{number}", f"Other{number}")
        (project / f"wrappers/other{number}.yaml").write_text(text)
    views = (
        f"CREATE VIEW c{c} (id, value, next) AS "
        + " UNION ALL ".join(f"FROM '{files}/c{c}w{w}.parquet'" for w in range(each))
        for c in _CONCEPTS
    )
    return Data(name, project, ";".join(views))


def small_wrapper(project: Path, name: str, concept: str = "New") -> str:
    """Writes a small file into the project, and gives the text of its wrapper."""
    (project / "data").mkdir(exist_ok=True)
    (project / f"data/{name}.csv").write_text(f"id,value\n1,{len(name)}\n2,7\n")
    view = f"?x a :C{concept} ; :id{concept} ?id ; :value{concept} ?value"
    return yaml.safe_dump({"read": {"path": f"../data/{name}.csv"}, "view": view})


def queries(scale: float) -> dict[str, Query]:
    prefix = "PREFIX : <http://example.org/> "
    path = " ".join(f"?x{c} :value{c} ?v{c} ; :next{c} ?x{c + 1} ." for c in _CONCEPTS[:-1])
    path += " ?x4 :value4 ?v4"
    joins = "c0 " + " ".join(f"JOIN c{c} ON c{c - 1}.next = c{c}.id" for c in _CONCEPTS[1:])
    values = ", ".join(f"c{c}.value" for c in _CONCEPTS)

    def total(random: Random) -> Case:
        bound = random.randint(400, 600)
        return Case(
            f"""{prefix}SELECT (COUNT(*) AS ?n) (SUM(?v0 + ?v1 + ?v2 + ?v3 + ?v4) AS ?total)
                {{ {path} FILTER(?v0 < {bound}) }}""",
            f"""SELECT count(*), sum({values.replace(",", " +")}) FROM {joins}
                WHERE c0.value < {bound}""",
        )

    def listing(random: Random) -> Case:
        value = random.randrange(1000)
        return Case(
            f"{prefix}SELECT ?v0 ?v1 ?v2 ?v3 ?v4 {{ {path} FILTER(?v0 = {value}) }}",
            f"SELECT {values} FROM {joins} WHERE c0.value = {value}",
        )

    def one(random: Random) -> Case:
        key = random.randrange(max(int(_ROWS * scale), 1))
        return Case(
            f"{prefix}SELECT ?v {{ ?x :id0 {key} ; :value0 ?v }}",
            f"SELECT value FROM c0 WHERE id = {key}",
        )

    return {"total": total, "listing": listing, "one": one}


def _concept(c: int | str) -> str:
    link = f":next{c} rdfs:range :C{c + 1} .\n" if c in _CONCEPTS[:-1] else ""
    return f""":C{c} a owl:Class ; owl:hasKey (:id{c}) .
:id{c} rdfs:range xsd:integer . :value{c} rdfs:range xsd:integer .\n{link}"""


def _generate(folder: Path, each: int, rows: int) -> None:
    with duckdb.connect() as engine:
        for c in _CONCEPTS:
            for w in range(each):
                engine.execute(
                    f"""COPY (SELECT i AS id{w}, CAST(hash(i, {c}) % 1000 AS BIGINT) AS value{w},
                        CAST(hash({c}, i, 1) % {each * rows} AS BIGINT) AS next{w}
                    FROM range({w * rows}, {(w + 1) * rows}) t(i)) TO '{folder}/c{c}w{w}.parquet'"""
                )
