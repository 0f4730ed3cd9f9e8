"""A view that Spark computes. A large one stays in its staging folder; a small one comes here."""

import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from bolster.engines import spark, watch
from bolster.errors import InvalidInput
from bolster.model.terms import Var
from bolster.sources.parquet_files import read_parquet
from bolster.sql.relation import Relation
from bolster.sql.stored import columns_for
from bolster.tuning.views.manifest import Entry
from bolster.tuning.views.writing import Stopped, TooBig, Writer, Written, layout_of


def _home(cluster: spark.Engine) -> str:
    return f"{cluster.storage.staging}/materialized"


def write_on_cluster(
    cluster: spark.Engine, writer: Writer, relation: Relation, order: Sequence[Var], path: Path
) -> Written:
    storage, folder = cluster.storage, f"{_home(cluster)}/{path.name}"
    terms, _, items = columns_for(relation)
    keys = ", ".join(column for variable in order for column in terms[variable].columns())
    query = f"FROM ({relation.select(items)})" + (keys and f" ORDER BY {keys}")
    token = watch.abandoned.set(writer.should_stop)
    try:
        with cluster.session() as session:
            paths = session.supervise(lambda: session.write(query, folder), timed=False)
            parts = {each: storage.size(each) for each in paths}
            if (size := sum(parts.values())) >= cluster.settings.min_bytes:
                if size > writer.max_bytes:
                    raise TooBig(size)
                layout = layout_of(terms, read_parquet(paths), session.row)
                path.write_text("\n".join(paths), encoding="utf-8")
                rows = sum(storage.footer(each).num_rows for each in paths)
                return Written(layout, rows, "parquet, on the cluster", parts)
    except watch.Stopped:
        raise Stopped from None
    finally:
        watch.abandoned.reset(token)
    # DuckDB reads it from here without starting Spark.
    copies = [str(writer.scratch / "tmp" / f"{i}.parquet") for i in range(len(paths))]
    for source, copy in zip(paths, copies, strict=True):
        with (
            storage.located(source) as (files, name),
            files.open_input_file(name) as stream,
            open(copy, "wb") as out,
        ):
            shutil.copyfileobj(stream, out, 2**23)
    storage.remove(folder)
    return writer.write(Relation(read_parquet(copies), terms), order, path)


def is_whole(cluster: spark.Engine | None, entry: Entry) -> bool:
    """Parts are never written again, and reading them for a checksum would cost a build."""
    if not entry.parts:
        return True
    return cluster is not None and all(
        cluster.storage.is_staged(path) and cluster.storage.size(path) == size
        for path, size in entry.parts.items()
    )


def sweep(cluster: spark.Engine, kept: Collection[str]) -> None:
    with suppress(OSError, InvalidInput):
        for each in cluster.storage.listing(_home(cluster)) if cluster.storage.staging else ():
            if each.base_name not in kept:
                cluster.storage.remove(f"{_home(cluster)}/{each.base_name}")
