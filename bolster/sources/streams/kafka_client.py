"""Clients of one Kafka cluster, whose failures become errors that show no secret."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from bolster.errors import SourceError, how_to_install
from bolster.scheduler import Loop
from bolster.variables import concealed, expand

T = TypeVar("T")
PATIENCE = 5  # seconds for a broker's answer
_DEFAULTS = {
    "log_level": 0,  # or librdkafka writes to stderr, several times a second in an outage
    "allow.auto.create.topics": False,  # with one partition, and the broker's retention
    "reconnect.backoff.max.ms": 1000,
    "socket.keepalive.enable": True,
    "socket.nagle.disable": True,
}
_READING = {"fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 10, "fetch.error.backoff.ms": 100}
# What brokers say while a topic or a group is new, or passes from one of them to another.
_PASSING = re.compile("COORDINATOR|LEADER|OFFSET_NOT_AVAILABLE|UNKNOWN_TOPIC_OR_PART|_WAIT_COORD")
_DETAIL = re.compile(r" \(after \d+ms in state .*")  # or each try would be news


def library() -> Any:
    try:
        import confluent_kafka.admin
    except ImportError:
        remedy = how_to_install("kafka")
        raise SourceError("The client for Kafka is not installed", remedy) from None
    return confluent_kafka


class ClosingLoop(Loop):
    """A client has threads of its own, which must end before the interpreter does."""

    def __init__(
        self, name: str, work: Callable[[], float | None], interval: float, end: Callable[[], None]
    ) -> None:
        super().__init__(name, work, interval)
        self._end = end

    def run(self) -> None:
        try:
            super().run()
        finally:
            self._end()


class Cluster:
    def __init__(self, brokers: str, options: Mapping[str, object]) -> None:
        self.kafka, self.brokers = library(), brokers
        self._written = {name: str(value) for name, value in options.items()}
        self._written["bootstrap.servers"] = brokers
        self._complaint = complaint = [""]  # a request that times out does not say why

        def note(error: Any) -> None:
            if error.name() != "_ALL_BROKERS_DOWN":
                complaint[0] = error.str()

        self.admin = self._client(self.kafka.admin.AdminClient, {}, {"error_cb": note})

    def consumer(self, defaults: Mapping[str, object], fixed: Mapping[str, object]) -> Any:
        """The user's options override the `defaults`, but not what is `fixed`."""
        return self._client(self.kafka.Consumer, {**_READING, **defaults}, fixed)

    def producer(self, defaults: Mapping[str, object]) -> Any:
        return self._client(self.kafka.Producer, defaults, {})

    def _client(
        self, kind: Any, defaults: Mapping[str, object], fixed: Mapping[str, object]
    ) -> Any:
        given = {name: expand(value) for name, value in self._written.items()}
        try:
            return kind({**_DEFAULTS, **defaults, **given, **fixed})
        except self.kafka.KafkaException as error:
            cause = f"Kafka's client refuses an option: {self._told(error.args[0].str())}"
            raise SourceError(cause, "Use librdkafka's names and values.") from None

    @contextmanager
    def asking(self) -> Iterator[None]:
        try:
            yield
        except self.kafka.KafkaException as error:
            self.admin.poll(0)
            is_local = error.args[0].code() < -1  # as are all of librdkafka's own
            text = (is_local and self._complaint[0]) or error.args[0].str()
            reason = f"{self._told(text)} ({error.args[0].name().lstrip('_')})"
            remedy = "Check the brokers, their address and the options."
            raise SourceError(f"Kafka at {self.brokers} fails: {reason}", remedy) from None
        self.admin.poll(0)
        self._complaint[0] = ""

    def insisting(self, ask: Callable[[], T]) -> T:
        deadline = time.monotonic() + PATIENCE
        with self.asking():
            while True:
                try:
                    return ask()
                except self.kafka.KafkaException as error:
                    if time.monotonic() > deadline or not _PASSING.search(error.args[0].name()):
                        raise
                time.sleep(0.1)

    def _told(self, text: str) -> str:
        return concealed(_DETAIL.sub("", text), self._written.values()).rstrip(".: ")

    def topic(self, name: str) -> tuple[int, int] | None:
        """Its id and its number of partitions, if it exists. Old brokers give 0 for an id."""
        asked = self.kafka.TopicCollection([name])
        with self.asking():
            try:
                found = self.admin.describe_topics(asked, request_timeout=PATIENCE)[name].result()
            except self.kafka.KafkaException as error:
                if error.args[0].name() == "UNKNOWN_TOPIC_OR_PART":
                    return None
                raise
        bits = found.topic_id.get_least_significant_bits() if found.topic_id else 0
        return bits % 2**53, len(found.partitions)  # so that any reader of JSON keeps it exact

    def starts(self, topic: str, partitions: Iterable[int]) -> dict[int, int]:
        return self._offsets(topic, partitions, self.kafka.admin.OffsetSpec.earliest(), False)

    def ends(self, topic: str, partitions: Iterable[int], committed: bool) -> dict[int, int]:
        """If `committed`, a partition ends where its first open transaction begins."""
        return self._offsets(topic, partitions, self.kafka.admin.OffsetSpec.latest(), committed)

    def _offsets(
        self, topic: str, partitions: Iterable[int], which: Any, committed: bool
    ) -> dict[int, int]:
        levels = self.kafka.IsolationLevel
        asked = {self.kafka.TopicPartition(topic, each): which for each in partitions}

        def ask() -> dict[int, int]:
            answers = self.admin.list_offsets(
                asked,
                isolation_level=levels.READ_COMMITTED if committed else levels.READ_UNCOMMITTED,
                request_timeout=PATIENCE,
            )
            return {each.partition: answer.result().offset for each, answer in answers.items()}

        return self.insisting(ask)
