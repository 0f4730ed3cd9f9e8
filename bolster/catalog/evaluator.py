"""A program that answers one query over a copy of the catalogue.

The RDF store cannot be interrupted, a deep query ends its process, and it would act on SERVICE.
So users' queries run here, in a process that may be lost. It imports nothing of Bolster's.

Stdin is a line of JSON and then N-Quads. Stdout is the answer, and stderr why there is none.
"""

import faulthandler
import json
import sys
from contextlib import suppress
from typing import Any

import pyoxigraph as ox

REFUSED = 2  # the exit code for a query that the store does not accept
_MOST_MEMORY = 2 * 2**30


def _confine(seconds: float, room: int) -> None:
    faulthandler.dump_traceback_later(2 * seconds, exit=True)  # in case its parent is killed
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))  # so that no socket can be opened
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))


def _load(default: list[str] | None) -> ox.Store:
    """The store's own union of graphs would give a triple once for each graph that has it."""
    quads: list[Any] = list(ox.parse(sys.stdin.buffer, ox.RdfFormat.N_QUADS, lenient=True))
    merged = (quad for quad in quads if default is None or quad.graph_name.value in default)
    store = ox.Store()
    store.extend([*quads, *(ox.Quad(*quad.triple) for quad in merged)])
    return store


def _evaluate(store: ox.Store, task: dict[str, Any]) -> None:
    named = task["named"]
    results: Any = store.query(
        task["query"],
        prefixes=task["prefixes"],
        default_graph=ox.DefaultGraph(),
        named_graphs=None if named is None else list(map(ox.NamedNode, named)),
    )
    formats = ox.RdfFormat if isinstance(results, ox.QueryTriples) else ox.QueryResultsFormat
    results.serialize(sys.stdout.buffer, formats.from_extension(task["format"]))


def main() -> None:
    task = json.loads(sys.stdin.buffer.readline())
    store = _load(task["default"])
    _confine(task["seconds"], task["room"])
    try:
        _evaluate(store, task)
    except (SyntaxError, ValueError, RuntimeError, OSError) as error:
        sys.stderr.buffer.write(str(error).encode())
        sys.exit(REFUSED)


if __name__ == "__main__":
    main()
