"""The times of messages that are not in a log yet, by which partitions are merged."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bolster.engines.duck import Engine, Session
from bolster.model.facts import ROW_COLUMN
from bolster.model.release import Release
from bolster.sources.streams.kafka_merge import NO_TIME, Numbers
from bolster.sources.streams.staging import register
from bolster.sources.streams.streams import Streams
from bolster.sql.text import string


def times_of(
    streams: Streams, engine: Engine, release: Release, name: str, messages: Sequence[bytes]
) -> Numbers:
    times = np.full(len(messages), NO_TIME)

    def note(session: Session, place: str, time: str, source: str) -> None:
        sql = (
            f"SELECT {place} AS place, epoch_us({time}) AS time FROM {source} WHERE {time} NOTNULL"
        )
        found = session.table(sql)
        times[found["place"].to_numpy()] = found["time"].to_numpy()

    with streams.typed(release, name, list(messages)) as batch:
        for wrapper in release.streams[name]:
            prepared = batch.prepared[wrapper.name]
            if (table := prepared.table) and wrapper.time:
                time = table.columns[wrapper.time].names[0]
                with engine.session(prepared.folders) as session:
                    batch.register(session)
                    note(session, f"{ROW_COLUMN}::BIGINT", time, table.sql)
    # Those that fit no version, as after a rename, must be in order when the fix is accepted.
    if len(places := np.flatnonzero(times == NO_TIME)):
        texts = pa.array(
            [messages[at].decode(errors="replace") for at in places.tolist()], pa.string()
        )
        columns = {each.declaration.read.time or "" for each in release.streams[name]}
        pointers = ("/" + each.replace("~", "~0").replace("/", "~1") for each in sorted(columns))
        written = ", ".join(f"json ->> {string(each)}" for each in pointers)
        with engine.session() as session:
            register(session, "unfit", pa.table({"json": texts, "place": places}))
            note(session, "place", f"TRY(coalesce({written})::TIMESTAMPTZ)", "unfit")
    return times
