"""The events, and the rules as Bolster has them. The peers' are in their Java files.

A thousand devices send one event each millisecond between them, so that an event's number tells its
time. The rules name the kinds a, b and c.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

START = 1_577_836_800_000  # milliseconds
DEVICES = 1000
# How many kinds there are: the sequence and the absence pass over most of a sparse stream.
MIXES = {"dense": 3, "sparse": 10}
_KINDS = pa.array(list("abcdefghij"))

_ONTOLOGY = """
@prefix : <http://example.org/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
:Device a owl:Class ; owl:hasKey (:deviceId) .
:Signal a owl:Class .
:from a owl:ObjectProperty ; rdfs:domain :Signal ; rdfs:range :Device .
:deviceId a owl:DatatypeProperty ; rdfs:range xsd:integer .
:kind a owl:DatatypeProperty ; rdfs:range xsd:string .
:value a owl:DatatypeProperty ; rdfs:range xsd:integer .
"""
_WRAPPER = """
read: {stream: push, time: at}
view: |
  ?s :from ?d ; :kind ?kind ; :value ?v .
  ?d :deviceId ?device .
"""
_SIGNAL = "?s :from [ :deviceId ?device ] ; :value ?v"
_A, _B, _C = (f'{_SIGNAL} ; :kind "{kind}"' for kind in "abc")
RULES = {
    "sequence": f"""
events:
  A: {_A} FILTER(?v >= 500)
  B: {_B}
  C: {_C}
pattern: A, then B, then C
within: 5 s
select: {{amount: C.v}}
""",
    "rise": f"""
events:
  A: {_A}
  Signal: {_SIGNAL}
pattern: A, then Signal as up at least twice, then Signal as down
contiguity: strict
where: [up.v > PREV(up.v), down.v < A.v]
within: 20 s
select: {{amount: COUNT(up)}}
""",
    "absence": f"""
events:
  A: {_A} FILTER(?v >= 500)
  B: {_B}
pattern: A, then no B for 10 s
select: {{amount: A.v}}
""",
    "window": f"""
events:
  Signal: {_SIGNAL}
window: {{tumbling: 10 s}}
select: {{amount: SUM(v)}}
having: amount > 8000
""",
}


def project(rules: list[str]) -> dict[str, str]:
    files = {
        f"rules/{name}.yaml": RULES[name] + "by: device\nidle: never\nlateness: 0 s\n"
        for name in rules
    }
    return files | {"ontology/signals.ttl": _ONTOLOGY, "wrappers/signals.yaml": _WRAPPER}


def deciding_event(rule: str, end: int) -> int:
    """The number of the first event that shows a match with this end to be one."""
    return end - START + (rule == "absence")


class Lines:
    """The events from number `first` on, as JSON lines. With `churn`, devices come and go."""

    def __init__(self, first: int, count: int, churn: bool = False, mix: str = "sparse") -> None:
        self.first, self.count = first, count
        random, numbers = np.random.default_rng(first), np.arange(first, first + count)
        devices = random.integers(0, DEVICES, count) + churn * numbers // 100
        at = pa.array(START + numbers, pa.timestamp("ms")).cast(pa.string())
        kinds = _KINDS.take(random.integers(0, MIXES[mix], count))
        device, v = (
            pa.array(x).cast(pa.string()) for x in (devices, random.integers(0, 1000, count))
        )
        pieces = '{"at":"', pc.replace_substring(at, " ", "T"), 'Z","device":', device
        lines = pc.binary_join_element_wise(*pieces, ',"kind":"', kinds, '","v":', v, "}\n", "")
        self._starts = np.frombuffer(lines.buffers()[1], np.int32)
        self._text = memoryview(lines.buffers()[2])

    def between(self, start: int, end: int) -> memoryview:
        return self._text[self._starts[start] : self._starts[min(end, self.count)]]
