"""Exact terms as an Arrow stream, from which tables and the Python API's results are made."""

import json
from typing import IO, Any

import pyarrow as pa

from bolster.algebra.nodes import Form

HEADER = b"bolster"


def write_terms(
    batches: Any, form: Form, names: list[str], tags: list[str | None], out: IO[bytes]
) -> int:
    """`batches` has the columns that `sql.render.select_terms` describes. Gives its rows."""
    header, rows = json.dumps({"form": form, "names": names, "tags": tags}), 0
    with pa.ipc.new_stream(out, batches.schema.with_metadata({HEADER: header})) as writer:
        for batch in batches:
            writer.write_batch(batch)
            rows += len(batch)
    return rows
