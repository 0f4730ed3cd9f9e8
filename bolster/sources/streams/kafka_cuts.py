"""Whether a partition was cut back, and where, even if it has grown again since.

The message that was read last is then gone, or is another. Those that were written after the cut
have a later leader epoch, which tells the place exactly, or else a later timestamp.
"""

import time
import zlib
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any, NamedTuple

from bolster.errors import SourceError
from bolster.sources.streams.kafka_client import PATIENCE, Cluster

_OPTIONS = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_uncommitted",  # an open transaction must not hide what follows it
    "queued.min.messages": 1,
}


class Mark(NamedTuple):
    """What tells a message from another at its offset."""

    offset: int
    epoch: int  # of the leader that wrote it, or -1
    stamp: int
    digest: int

    @classmethod
    def of(cls, message: Any) -> "Mark":
        epoch, digest = message.leader_epoch(), zlib.crc32(message.value() or b"")
        return cls(message.offset(), -1 if epoch is None else epoch, message.timestamp()[1], digest)


class Probe:
    """Reads single messages of a topic."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._cluster, self._topic = cluster, topic
        self._consumer: Any = None

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()

    def marks(self, offsets: Mapping[int, int]) -> dict[int, Mark]:
        """Of the first message from each partition's offset on, if it has any."""
        if not offsets:
            return {}
        if self._consumer is None:
            self._consumer = self._cluster.consumer({"group.id": "bolster"}, _OPTIONS)
        consumer, kafka = self._consumer, self._cluster.kafka
        left = {n: kafka.TopicPartition(self._topic, n, at) for n, at in offsets.items()}
        found: dict[int, Mark] = {}
        deadline = time.monotonic() + PATIENCE
        with self._cluster.asking():
            consumer.incremental_assign(list(left.values()))
            while left and time.monotonic() < deadline:
                if (message := consumer.poll(0.1)) is None:
                    continue
                if (error := message.error()) and error.name() != "_PARTITION_EOF":
                    raise kafka.KafkaException(error)
                if (number := message.partition()) in left:
                    found |= {} if error else {number: Mark.of(message)}
                    consumer.incremental_unassign([left.pop(number)])
                    deadline = time.monotonic() + PATIENCE
        if left:
            cause = f"Kafka at {self._cluster.brokers} gives no message of partition {min(left)}"
            raise SourceError(cause, "Check the brokers.")
        return found

    def cuts(
        self, marks: Mapping[int, Mark], starts: Mapping[int, int], ends: Mapping[int, int]
    ) -> dict[int, int]:
        """For each partition that was cut before its mark, the first offset that is new."""
        kept = {n: mark for n, mark in marks.items() if starts[n] <= mark.offset}
        there = self.marks({n: mark.offset for n, mark in kept.items() if mark.offset < ends[n]})
        cuts = {}
        for number, mark in kept.items():
            if (other := there.get(number)) == mark:
                continue
            is_gone = mark.offset >= ends[number] or (other and other.offset == mark.offset)
            span = range(starts[number], min(mark.offset + 1, ends[number]))
            if (first := self._first_later(number, mark, span, "epoch")) is not None:
                cuts[number] = first
            elif is_gone:  # or else compaction has removed it
                first = self._first_later(number, mark, span, "stamp")
                cuts[number] = min(mark.offset, span.stop) if first is None else first
        return cuts

    def _first_later(self, number: int, mark: Mark, span: range, member: str) -> int | None:
        """The offset in the span from which the messages have a greater such member."""

        def at(offset: int) -> Mark | None:
            found = self.marks({number: offset}).get(number) if offset in span else None
            return found if found and found.offset in span else None

        def is_later(offset: int) -> bool:
            return not (found := at(offset)) or getattr(found, member) > getattr(mark, member)

        first = span.start + bisect_left(span, True, key=is_later)
        return first if at(first) else None
