"""A topic read into a stream's log, exactly once.

The offsets are appended with the events, and Kafka is told none. So after any failure, reading
begins again from what the log has.
"""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from bolster import durations
from bolster.catalog.store import now
from bolster.errors import BolsterError, Busy, SourceError
from bolster.model.stream_keys import StreamKeys
from bolster.sources.streams.kafka_client import Cluster
from bolster.sources.streams.kafka_cuts import Mark, Probe
from bolster.sources.streams.kafka_merge import GRACE, Merge, Numbers
from bolster.sources.streams.streams import Streams

_LOSSES, _MOST_LOSSES = "/losses", 20  # in the log's position; no topic has such a name
_AT_ONCE = 20_000  # messages
_WAITING = 64 << 20  # bytes that may wait for slower partitions
_CHECK = 1  # seconds between looks at the topic
_GOALS = 10  # looks that are kept until the log has what they saw
_FIXED = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,  # or an offset that holds a transaction's marker is never passed
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
}
Times = Callable[[Sequence[bytes]], Numbers]


def losses(position: Mapping[str, Any]) -> list[str]:
    """Of events that can no longer be read. Each says when it was found, so no two are alike."""
    return list(position.get(_LOSSES, ()))


class TopicReader:
    """One thread calls `poll` again and again."""

    def __init__(self, streams: Streams, name: str, keys: StreamKeys, times: Times) -> None:
        self._streams, self._name, self._keys, self._times = streams, name, keys, times
        self._reading: _Reading | None = None
        self._current_until = 0.0
        streams.fetched[name] = None, 0

    @property
    def is_behind(self) -> bool:
        """Unless the log was just seen to have all of the topic."""
        return time.monotonic() > self._current_until

    def poll(self) -> float:
        """Gives the seconds until it should be called again."""
        try:
            is_new = not self._reading
            self._reading = self._reading or _Reading(self._streams, self._name, self._keys)
            if self._reading.is_due:
                is_level = self._reading.is_level()
                self._current_until = time.monotonic() + 3 * _CHECK * is_level
                if is_level or not is_new:  # a login may see a topic, and yet fail to read it
                    self._streams.troubles.pop(self._name, None)
            self._reading.step(self._times)
        except Busy:
            self._current_until = 0
            return 0.2
        except _Outdated:
            self.close()
            return 0.2
        except (BolsterError, OSError) as error:
            self._streams.troubles[self._name] = str(error)
            self.close()
            return 1
        except BaseException:
            self.close()  # it may have taken messages that are nowhere now
            raise
        return 0

    def close(self) -> None:
        reading, self._reading, self._current_until = self._reading, None, 0
        if reading:
            reading.consumer.close()


class _Outdated(Exception):
    """The topic or the log is not as it was when reading began."""


class _Reading:
    def __init__(self, streams: Streams, name: str, keys: StreamKeys) -> None:
        assert keys.brokers and keys.topic
        self._streams, self._name, self._topic = streams, name, keys.topic
        self._place = keys.brokers, keys.topic
        self._cluster = Cluster(keys.brokers, keys.options)
        if not (found := self._cluster.topic(keys.topic)):
            cause = f"Kafka at {keys.brokers} has no topic {keys.topic}"
            raise SourceError(cause, "Make it, or correct read.topic.")
        self._found, self._checked = found, float("-inf")
        self._marks: dict[int, Mark] = {}  # of the last message that was read of each partition
        self._merge = Merge(self._begin(keys.start))
        self._passed: list[bytes] = []  # by the merge, and not yet taken by the log
        self._fetched: set[int] = set()
        self._goals: deque[tuple[float, dict[int, int]]] = deque()  # when it had which ends
        self.consumer = self._cluster.consumer({"group.id": "bolster"}, _FIXED)

    def _begin(self, start: str) -> dict[int, int]:
        """Where each partition is read from. That is logged together with what it passes over."""
        count, topic = self._found[1], self._topic
        position = self._streams.log(self._name).position
        self._stored: Any = position.get(topic)
        lost: list[str] = []
        starts = self._cluster.starts(topic, range(count))
        ends = self._cluster.ends(topic, range(count), committed=False)
        with self._probe() as probe:
            if self._stored is None:
                is_all = start == "earliest"
                offsets = starts if is_all else self._cluster.ends(topic, starts, committed=True)
            else:
                offsets, lost = self._resumed(probe, starts, ends)
            unmarked = {n: at - 1 for n, at in offsets.items() if n not in self._marks}
            self._marks |= probe.marks({n: at for n, at in unmarked.items() if at >= starts[n]})
        if self._cluster.topic(topic) != self._found:
            raise _Outdated
        told = f"Events of the topic {topic} may be lost, as was found at {now()}: "
        kept = [*losses(position), f"{told}{'; '.join(lost)}."][-_MOST_LOSSES:]
        self._append([], offsets, {_LOSSES: kept} if lost else {})
        return offsets

    def _probe(self) -> closing[Probe]:
        return closing(Probe(self._cluster, self._topic))

    def _resumed(
        self, probe: Probe, starts: dict[int, int], ends: Mapping[int, int]
    ) -> tuple[dict[int, int], list[str]]:
        """The offsets from which to go on, and what has become of the topic since."""
        offsets = dict.fromkeys(starts, 0) | dict(enumerate(self._stored["offsets"]))
        if self._stored["id"] != self._found[0] or len(offsets) > len(starts):
            return starts, ["it was made anew, and is read from its start"]
        marks = {int(n): Mark(*each) for n, each in self._stored.get("marks", {}).items()}
        cuts = probe.cuts(marks, starts, ends)
        self._marks = {n: each for n, each in marks.items() if n not in cuts}
        kept = {n: min(offsets[n], cuts.get(n, end)) for n, end in ends.items()}
        return {n: max(kept[n], starts[n]) for n in kept}, list(_gaps(offsets, starts, kept))

    def _note_marks(self, lasts: Mapping[int, Any]) -> None:
        """Under a new leader, what was read before may be gone."""
        marks = {number: Mark.of(each) for number, each in lasts.items()}
        known = self._marks.items()
        if led := {n: old for n, old in known if n in marks and old.epoch != marks[n].epoch}:
            with self._probe() as probe:
                if probe.cuts(led, self._cluster.starts(self._topic, led), self._ends()):
                    raise _Outdated
        self._marks |= marks

    def _ends(self) -> dict[int, int]:
        """With what open transactions have written: it may come before all that waits."""
        return self._cluster.ends(self._topic, range(self._found[1]), committed=False)

    def _verify(self) -> None:
        """Left alone, a consumer goes on at its old offsets in a topic that was made anew."""
        stored = self._streams.log(self._name).position.get(self._topic)
        if stored != self._stored or self._cluster.topic(self._topic) != self._found:
            raise _Outdated

    @property
    def is_due(self) -> bool:
        return time.monotonic() > self._checked + _CHECK

    def is_level(self) -> bool:
        self._verify()
        if len(self._goals) == _GOALS:
            self._goals.pop()
        self._goals.append((time.time(), self._ends()))
        self._checked = time.monotonic()
        self._note_goals()
        return not self._goals

    def _note_goals(self) -> None:
        """Under a steady flow the log is never level, but it reaches each earlier end."""
        offsets = self._stored["offsets"]
        while self._goals and all(offsets[n] >= end for n, end in self._goals[0][1].items()):
            self._streams.fetched[self._name] = self._place, self._goals.popleft()[0]

    def step(self, times: Times) -> None:
        """While the log pushes back, nothing more is taken."""
        if not self._passed:
            self._fetch_those_with_room()
            self._receive(times)
            self._passed = self._merge.take(time.monotonic(), self._ends)
        offsets = {number: each.position for number, each in self._merge.partitions.items()}
        if offsets != dict(enumerate(self._stored["offsets"])):
            self._verify()
            self._append(self._passed, offsets, {})
            self._note_goals()
        self._passed = []

    def _append(
        self, values: list[bytes], offsets: Mapping[int, int], more: dict[str, Any]
    ) -> None:
        own: dict[str, Any] = {
            "id": self._found[0],
            "offsets": [offsets[n] for n in sorted(offsets)],
        }
        own["marks"] = {str(number): list(each) for number, each in self._marks.items()}
        if own != self._stored or more:
            self._streams.append(self._name, values, position={self._topic: own, **more})
            self._stored = own

    def _fetch_those_with_room(self) -> None:
        partitions, place = self._merge.partitions, self._cluster.kafka.TopicPartition
        wanted = {n for n, each in partitions.items() if each.size < _WAITING / len(partitions)}
        with self._cluster.asking():
            if full := self._fetched - wanted:
                self.consumer.incremental_unassign([place(self._topic, n) for n in full])
            if fresh := wanted - self._fetched:
                starts = [place(self._topic, n, partitions[n].next) for n in fresh]
                self.consumer.incremental_assign(starts)
        self._fetched = wanted

    def _messages(self) -> Iterator[Any]:
        """It waits only for the first."""
        first = self.consumer.poll(0.2 if self._merge.is_empty else GRACE / 4)
        size, more = 0, [] if first is None else [first]
        for _ in range(_AT_ONCE // 100):
            yield from more
            size += sum(map(len, more))
            if size > _WAITING / 4 or not (more := self.consumer.consume(100, 0)):
                return
        yield from more

    def _receive(self, times_of: Times) -> None:
        partitions = self._merge.partitions
        values: dict[int, list[bytes]] = defaultdict(list)
        offsets: dict[int, list[int]] = defaultdict(list)
        lasts: dict[int, Any] = {}
        with self._cluster.asking():
            for message in self._messages():
                number, offset, error = message.partition(), message.offset(), message.error()
                if error is None:
                    if offset >= partitions[number].next:
                        partitions[number].next = offset + 1
                        values[number].append(message.value() or b"")
                        offsets[number].append(offset)
                        lasts[number] = message
                elif error.name() == "_PARTITION_EOF":
                    partitions[number].next = max(partitions[number].next, offset)
                elif error.name() == "_AUTO_OFFSET_RESET":
                    raise _Outdated
                else:
                    raise self._cluster.kafka.KafkaException(error)
        if not (flat := [value for own in values.values() for value in own]):
            return
        self._note_marks(lasts)
        times = times_of(flat) if len(partitions) > 1 else np.zeros(len(flat), np.int64)
        clock = durations.now()
        for number, own in values.items():
            partitions[number].add(own, np.array(offsets[number]), times[: len(own)], clock)
            times = times[len(own) :]


def _gaps(
    offsets: Mapping[int, int], starts: Mapping[int, int], kept: Mapping[int, int]
) -> Iterator[str]:
    """`kept` has the offset up to which each partition is as it was read."""
    for number, start in sorted(starts.items()):
        if (offset := offsets[number]) < start:
            yield f"offsets {offset} to {start - 1} of partition {number} were deleted unread"
        elif offset > kept[number]:
            yield f"partition {number} was cut back from offset {offset} to {kept[number]}"
