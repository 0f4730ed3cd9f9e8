"""The least that any durable engine on DuckDB must do: no HTTP, no check, no rule.

One thread receives each batch, flushes it to disk and acknowledges it. Another has DuckDB parse it.
"""

import os
import queue
import socket
import statistics
import tempfile
import threading
import time
from multiprocessing import get_context

import duckdb

from benchmarks import cache
from benchmarks.cep.race import BATCH
from benchmarks.cep.workload import Lines

_COLUMNS = {"at": "TIMESTAMP", "device": "BIGINT", "kind": "VARCHAR", "v": "BIGINT"}
_BURSTS = 3


def _send(port: int, events: int) -> None:
    lines = Lines(0, events)
    with socket.create_connection(("127.0.0.1", port)) as out:
        out.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in [*range(0, events, BATCH)] * _BURSTS:
            out.sendall(len(batch := lines.between(start, start + BATCH)).to_bytes(8))
            out.sendall(batch)
            out.recv(1)


def _parse(written: queue.Queue) -> None:
    engine = duckdb.connect()
    while paths := [written.get()]:
        paths += [written.get() for _ in range(written.qsize())]
        engine.read_json(paths, format="newline_delimited", columns=_COLUMNS).to_arrow_table()
        for _ in paths:
            written.task_done()


def floor(events: int) -> float:
    """Events a second, in the median burst."""
    written, rates, buffer = queue.Queue(), [], memoryview(bytearray(100 * BATCH))
    threading.Thread(target=_parse, args=[written], daemon=True).start()
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        tempfile.TemporaryDirectory(dir=cache.root()) as folder,
    ):
        get_context("spawn").Process(target=_send, args=[server.getsockname()[1], events]).start()
        with server.accept()[0] as client:
            for burst in range(_BURSTS):
                began = time.perf_counter()
                for start in range(0, events, BATCH):
                    size = int.from_bytes(client.recv(8, socket.MSG_WAITALL))
                    client.recv_into(buffer, size, socket.MSG_WAITALL)
                    with open(path := f"{folder}/{burst}-{start}.json", "wb", 0) as file:
                        file.write(buffer[:size])
                        os.fsync(file.fileno())
                    client.send(b"\n")
                    written.put(path)
                written.join()
                rates.append(events / (time.perf_counter() - began))
    return statistics.median(rates)
