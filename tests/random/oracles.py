"""Other engines, in a process that can be stopped: some small queries take them hours."""

import multiprocessing
from functools import lru_cache
from itertools import islice

import pyoxigraph as ox

MOST_SOLUTIONS = 5000
PATIENCE = 10  # seconds


class Oracles:
    def __init__(self):
        self._pool = None

    def ask(self, engine, graphs, text):
        """The engine's answer; None if it has none, or one too large to compare."""
        self._pool = self._pool or multiprocessing.get_context("spawn").Pool(1)
        try:
            return self._pool.apply_async(engine, (graphs, text)).get(PATIENCE)
        except multiprocessing.TimeoutError:
            self.close()
            return None

    def close(self):
        if self._pool:
            self._pool.terminate()
        self._pool = None


@lru_cache(maxsize=1)
def _store(graphs):
    """`graphs` has the N-Quads, and the names of all named graphs, as some are empty."""
    store = ox.Store()
    store.load(graphs[0], ox.RdfFormat.N_QUADS)
    for name in graphs[1]:
        store.add_graph(ox.NamedNode(name))
    return store


def oxigraph(graphs, text):
    start = text.index("WHERE {")
    pattern = text.partition("\n")[0] + " SELECT * " + text[start : text.rindex("}") + 1]
    if sum(1 for _ in islice(_store(graphs).query(pattern), MOST_SOLUTIONS)) == MOST_SOLUTIONS:
        return None
    format = ox.RdfFormat.N_TRIPLES if "CONSTRUCT" in text else ox.QueryResultsFormat.JSON
    return _store(graphs).query(text).serialize(format=format)


def rdflib(graphs, text):
    import rdflib

    if "FROM" in text:  # it would try to fetch the graphs
        return None
    dataset = rdflib.Dataset()
    dataset.parse(data=graphs[0], format="nquads")
    try:
        return dataset.query(text).serialize(format="nt" if "CONSTRUCT" in text else "json")
    except Exception:  # it fails on many valid queries
        return None
