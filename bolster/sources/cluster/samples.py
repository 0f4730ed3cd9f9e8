"""A few records of a file that Spark reads, for the profiles by which changes are found."""

from dataclasses import replace

from bolster.errors import SourceError
from bolster.sources.cluster import json_files
from bolster.sources.cluster.files import ClusterFile
from bolster.sources.cluster.lines import Job
from bolster.sources.files import FileVersion, stamp_of
from bolster.sources.raw import Reading

_FIRST, _MOST_SHAPES = 1000, 2000  # records


def sampled(reading: Reading) -> tuple[Reading, int]:
    """Of a small file here, with the number of rows in the whole."""
    file, path = reading.file, reading.scratch / "sample"
    assert isinstance(file, ClusterFile)
    if reading.wrapper.format == "parquet":
        rows = _first_rows(file, str(path))
    else:
        lines, rows = _records(reading, file)
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    small = FileVersion(str(path), file.name, file.base_name, stamp_of(path.stat()))
    return replace(reading, file=small), rows


def _first_rows(file: ClusterFile, path: str) -> int:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with (
            file.cluster.storage.located(file.path) as (files, name),
            pq.ParquetFile(name, filesystem=files, buffer_size=2**16, pre_buffer=False) as whole,
            pq.ParquetWriter(path, whole.schema_arrow) as writer,
        ):
            if first := next(whole.iter_batches(_FIRST), None):
                writer.write_batch(first)
            return int(whole.metadata.num_rows)
    except pa.ArrowException as error:
        raise SourceError("it is not valid Parquet") from error


def _records(reading: Reading, file: ClusterFile) -> tuple[list[str], int]:
    """The first ones, and one with each set of keys."""
    with file.cluster.session() as session:
        every = json_files.records(Job(session, [file], ""), json_files.opens_array(reading))
        rows = f"(SELECT n, json FROM ({every}) WHERE json IS NOT NULL AND is_text)"
        text = json_files.unmarked("json")
        first = session.native(f"SELECT {text} FROM {rows} LIMIT {_FIRST}")
        if len(first) < _FIRST:
            return [line for (line,) in first], len(first)
        shapes = session.native(
            f"""SELECT {text}, sum(size) OVER () FROM (
                SELECT min_by(json, n) AS json, count(*) AS size FROM {rows}
                GROUP BY json_object_keys(json)) LIMIT {_MOST_SHAPES}"""
        )
    lines = [line for (line,) in first]
    return [*lines, *sorted({line for line, _ in shapes} - set(lines))], shapes[0][1]
