"""A topic, read into a log. The reader is polled here, so that a test decides when it runs."""

import json
import os
from contextlib import contextmanager
from functools import partial

import pytest

import bolster
from benchmarks.stream_kills import ONTOLOGY, VIEW, Event, until
from bolster.errors import BolsterWarning, SourceError
from bolster.sources.streams.kafka import TopicReader
from bolster.sources.streams.kafka_times import times_of
from tests.servers import free_port
from tests.support import make_project, rows, write


@pytest.fixture(autouse=True)
def _fresh_for_long(monkeypatch):
    """Nothing polls a reader while a test asks its queries."""
    monkeypatch.setattr("bolster.sources.streams.kafka_lag._FRESH", 3600)


def event(n, **options):
    return Event(n, n, 0, "a").line(**options)


class Plant:
    def __init__(self, root, broker, topic, more="", settings=""):
        self.broker, self.topic = broker, topic
        read = f"stream: kafka, brokers: '{broker.address}', topic: {topic}, time: at{more}"
        make_project(root, ONTOLOGY, {"events.yaml": f"read: {{{read}}}\n{VIEW}"})
        self.project = bolster.open(write(root, {"bolster.toml": settings}))
        self.project.status()
        self.streams = self.project._workspace.sources.streams

    def send(self, values, partition=0):
        producer = self.broker.producer()
        for each in values:
            value = event(each) if isinstance(each, int) else each
            producer.produce(self.topic, value, partition=partition)
        assert not producer.flush(60)

    @contextmanager
    def reading(self):
        workspace = self.project._workspace
        times = partial(times_of, self.streams, workspace.engine, workspace.release, "events")
        keys = workspace.release.wrappers["events"].declaration.read
        self.reader = TopicReader(self.streams, "events", keys, times)
        try:
            yield
        finally:
            self.reader.close()

    def poll_until(self, is_so):
        until(lambda: (self.reader.poll(), is_so())[1], "the reader has got there", 60)

    def catch_up(self, count=0):
        log = self.streams.log("events")
        self.poll_until(lambda: log.end >= count and not self.reader.is_behind)

    def read(self):
        with self.reading():
            self.catch_up()

    def numbers(self, **options):
        answer = self.project.query("SELECT ?n { ?e :n ?n } ORDER BY ?n", **options)
        return [n for (n,) in rows(answer)]

    def logged(self):
        log = self.streams.log("events")
        return [json.loads(each)["n"] for each in log.events(0, log.end).to_pylist()]

    def alerts(self):
        return [each["message"] for each in self.project.check() if each["breaking"]]


@pytest.fixture
def plant(tmp_path, broker, name):
    return partial(Plant, tmp_path, broker, name)


def test_a_backlog_is_logged_once_and_in_order_of_time(plant, broker, name, monkeypatch):
    monkeypatch.setattr("bolster.sources.streams.kafka._WAITING", 400_000)
    broker.create(name, 4)
    own = plant(", options: {max.partition.fetch.bytes: '1000'}")
    for partition, kept in enumerate([range(5), [5], range(6, 10)]):
        # Those that fit no version are merged by their time too.
        field = "renamed" if partition == 1 else "kind"
        own.send([event(n, kind_field=field) for n in range(12_000) if n % 10 in kept], partition)
    with own.reading():
        own.poll_until(lambda: own.streams.log("events").end)
    own.read()
    assert own.logged() == list(range(12_000))


def test_only_committed_messages_count_and_markers_are_no_loss(plant, broker, name):
    from confluent_kafka import TopicPartition

    broker.create(name)
    own, producer = plant(), broker.producer(**{"transactional.id": name})
    producer.init_transactions()
    for n, end in enumerate(["commit", "abort", "commit", "abort"]):
        producer.begin_transaction()
        producer.produce(name, event(n))
        producer.flush()
        getattr(producer, f"{end}_transaction")()
    with own.reading():
        own.poll_until(lambda: own.streams.log("events").position[name]["offsets"] == [8])
    for done in broker.admin.delete_records([TopicPartition(name, 0, 8)]).values():
        done.result()
    own.read()
    assert (own.numbers(), own.alerts()) == ([0, 2], [])


def test_an_open_transaction_holds_back_the_later_events_of_other_partitions(plant, broker, name):
    broker.create(name, 2)
    own, producer = plant(), broker.producer(**{"transactional.id": name})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(name, event(0), partition=0)
    producer.flush()
    own.send([1], partition=1)
    with own.reading():
        for _ in range(30):
            own.reader.poll()
        assert own.reader.is_behind
        with pytest.warns(BolsterWarning, match="still being read"):
            assert own.numbers() == []
        producer.commit_transaction()
        own.catch_up(2)
    assert own.logged() == own.numbers() == [0, 1]


def test_bad_messages_are_kept_aside_and_stop_nothing(plant, broker, name):
    broker.create(name, 2)
    own = plant()
    own.send([0, b"\xff\xfe", None, b"[1]", json.dumps(json.loads(event(1)), indent=2), b"{", 2])
    own.read()
    (status,) = own.project.streams()
    assert (status["end"], status["held"]) == (6, 3)
    for alert in own.project.check():
        own.project.dismiss(alert["id"])
    with pytest.warns(BolsterWarning, match="Left out"):
        assert own.numbers() == [0, 1, 2]


def test_offsets_lost_to_retention_raise_an_alert_until_it_is_dismissed(plant, broker, name):
    from confluent_kafka import TopicPartition

    broker.create(name)
    own = plant()
    own.send([0, 1])
    own.read()
    own.send([2, 3, 4, 5])
    for done in broker.admin.delete_records([TopicPartition(name, 0, 4)]).values():
        done.result()
    own.read()
    own.read()
    (alert,) = own.project.check()
    assert "offsets 2 to 3 of partition 0 were deleted unread" in alert["message"]
    assert own.numbers() == [0, 1, 4, 5]
    own.project.dismiss(alert["id"])
    assert own.alerts() == []


def test_a_topic_that_is_made_anew_under_the_reader_is_read_from_its_start(plant, broker, name):
    broker.create(name)
    own = plant()
    own.send([0, 1])
    with own.reading():
        own.catch_up()
        broker.delete(name)
        broker.create(name)
        own.send([2, 3, 4])
        own.catch_up(5)
    (alert,) = own.alerts()
    assert "made anew" in alert and own.logged() == [0, 1, 2, 3, 4]


def test_a_partition_that_is_cut_back_is_read_from_the_cut(tmp_path, broker, name):
    """The broker loses the end of its files, as in a power failure."""
    regrown, plants, sizes = {"watched": 5, "past": 5, "short": 1, "level": 3}, {}, {}
    for case in regrown:
        broker.create(topic := f"{name}-{case}")
        own = plants[case] = Plant(tmp_path / case, broker, topic)
        own.send([0, 1])
        (file,) = broker.data.glob(f"{topic}-0/*.log")
        sizes[file] = file.stat().st_size
        own.send([2, 3, 4])
        own.read()
    broker.create(name)
    whole = Plant(tmp_path / "whole", broker, name)
    whole.send([0, 1])
    with plants["watched"].reading(), whole.reading():  # they look only once it has grown again
        plants["watched"].catch_up()
        whole.catch_up(2)
        broker.kill()
        for file, size in sizes.items():
            os.truncate(file, size)
        broker.start()
        for case, count in regrown.items():
            plants[case].send(range(10, 10 + count))
        whole.send([2])
        plants["watched"].catch_up(10)
        whole.catch_up(3)
    for case, own in plants.items():
        own.read()
        assert own.logged() == [*range(5), *range(10, 10 + regrown[case])]
        (alert,) = own.alerts()
        assert "partition 0 was cut back from offset 5 to 2" in alert
    assert (whole.logged(), whole.alerts()) == ([0, 1, 2], [])


def test_a_topic_that_is_made_anew_is_noticed_where_topics_have_no_id(
    plant, broker, name, monkeypatch
):
    monkeypatch.setattr("bolster.sources.streams.kafka_client.Cluster.topic", lambda *_: (0, 1))
    broker.create(name)
    own = plant()
    own.send([0, 1])
    own.read()
    broker.delete(name)
    broker.create(name)
    own.send([2, 3, 4])
    own.read()
    (alert,) = own.alerts()
    assert "cut back from offset 2 to 0" in alert and own.logged() == [0, 1, 2, 3, 4]


def test_latest_skips_only_what_was_there_at_first_and_new_partitions_are_read(plant, broker, name):
    from confluent_kafka.admin import NewPartitions

    own = plant(", start: latest")
    with own.reading():
        own.reader.poll()
        assert f"has no topic {name}" in own.alerts()[0]
    broker.create(name)
    own.send([0])
    own.read()
    own.send([1])
    with own.reading():
        own.catch_up()
        broker.admin.create_partitions([NewPartitions(name, 2)])[name].result()
        own.send([2], partition=1)
        own.catch_up(2)
    assert (own.numbers(), own.alerts()) == ([1, 2], [])


def test_a_topic_that_was_just_named_is_not_taken_to_be_read(plant, broker, name, tmp_path):
    broker.create(name)
    own = plant()
    own.send([0])
    own.read()
    wrapper = tmp_path / "wrappers/events.yaml"
    wrapper.write_text(wrapper.read_text().replace(name, "other"))
    with pytest.warns(BolsterWarning, match="topic other are still being read"):
        assert own.numbers() == [0]


def test_the_reader_pauses_while_a_consumer_is_behind(plant, broker, name):
    broker.create(name)
    own = plant(settings="[streams]\nmax_lag = 3\n")
    own.streams.advance("events", "slow", 0)
    own.send([0, 1, 2])
    with own.reading():
        own.catch_up()
        own.send([3, 4])
        until(own.reader.poll, "it asks for a pause")
        assert own.reader.is_behind and own.logged() == [0, 1, 2]
        own.streams.advance("events", "slow", 3)
        own.catch_up(5)
    assert own.logged() == [0, 1, 2, 3, 4]


def test_an_unreachable_broker_fails_queries_and_raises_an_alert(tmp_path, monkeypatch):
    class Absent:
        address = "${BROKERS}"

    monkeypatch.setenv("BROKERS", f"127.0.0.1:{free_port()}")
    monkeypatch.setattr("bolster.sources.streams.kafka_client.PATIENCE", 0.3)
    own = Plant(tmp_path, Absent, "events")
    own.streams.append("events", [event(7).encode()])
    with pytest.warns(BolsterWarning, match="only `bolster serve` fetches"):
        assert own.numbers() == [7]
    with own.reading():
        own.reader.poll()
    with pytest.raises(SourceError, match=r"cannot be fetched.*\$\{BROKERS\}.*partial"):
        own.numbers()
    with pytest.warns(BolsterWarning, match="cannot be fetched"):
        assert own.numbers(partial=True) == [7]
    (alert,) = own.alerts()
    assert "Kafka at ${BROKERS} fails" in alert and os.environ["BROKERS"] not in alert
    assert "ms in state" not in alert
    assert own.reader.is_behind
