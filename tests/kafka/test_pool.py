"""A pool and real workers, with windows whose sums show any step that is lost or taken twice."""

import os
import signal
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import bolster
from benchmarks.stream_kills import until
from bolster.errors import Busy, EngineError
from bolster.scheduler import running
from bolster.settings.workers import Workers
from bolster.streams.jobs import Step, Task
from bolster.streams.workers import messages
from bolster.streams.workers.messages import Failed, Order, Request, decode, encode
from bolster.streams.workers.pool import Pool
from bolster.streams.workers.worker import Steps
from tests.kafka.broker import Worker
from tests.streams import plant

RULE = plant.A_AND_B.replace('  B: ?s :from [ :id ?m ] ; :kind "b" ; :value ?v\n', "")
RULE += "window: {count: 3}\nselect: {total: SUM(v)}\nlateness: 0\n"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """A real rule's job, and the table of its events with the values 0 to 11."""
    project, seen = plant.opened(tmp_path_factory.mktemp("plant"), sums=RULE), []

    class Noting:
        def run(self, tasks):
            seen.extend(tasks)
            return {task.job.key: Step({}) for task in tasks}

    project._workspace.rules.runner.host = Noting()
    plant.push(project, *(plant.signal(n, "a", n) for n in range(12)))
    project.matches("sums")
    return seen[0]


def part(sample, number):
    """Two events at a time, so that windows span steps."""
    table = sample.batch.events["A"].slice(2 * number, 2)
    return replace(sample.batch, events={"A": table}, watermark=table["_time"][-1].as_py())


def totals(step):
    return [] if step.matches is None else list(map(float, step.matches["?total"].to_pylist()))


class Rounds:
    def __init__(self, sample, pool, names):
        self._sample, self.pool, self._number = sample, pool, 0
        self._jobs = [replace(sample.job, name=name) for name in names]
        self._states = {job.key: {} for job in self._jobs}
        self.totals = {job.name: [] for job in self._jobs}

    def take(self):
        batch = part(self._sample, self._number)
        steps = self.pool.run([Task(job, self._states[job.key], batch) for job in self._jobs])
        for job in self._jobs:
            self._states[job.key] = steps[job.key].state
            self.totals[job.name] += totals(steps[job.key])
        self._number += 1

    def wait_for(self, *names):
        until(lambda: list(self.homes()) == list(names), f"the workers are {names}", 30)

    def homes(self):
        return {each["name"]: each["rules"] for each in self.pool.placement()["workers"]}


@contextmanager
def rounds(sample, broker, name, rules="abcd", **settings):
    pool = Pool(Workers(brokers=broker.address, pool=name, **settings))
    with running([pool.loop]):
        yield Rounds(sample, pool, rules)


def test_rules_move_with_their_state_as_workers_join_freeze_and_die(sample, broker, name):
    with rounds(sample, broker, name) as own:
        until(own.pool.trouble, "it has looked for workers")
        assert "No worker is alive" in own.pool.trouble()
        own.take()  # in the server
        with Worker(broker, name, "one") as one:
            own.wait_for("one")
            own.take()
            assert (own.pool.trouble(), own.homes()) == (None, {"one": list("abcd")})
            with Worker(broker, name, "two") as two:
                until(lambda: own.homes().get("two"), "the new worker has rules", 30)
                own.take()
                one.process.send_signal(signal.SIGSTOP)
                os.waitpid(one.process.pid, os.WUNTRACED)
                own.take()  # it has the request, and answers only when nobody waits
                # The other may answer, as the partition's heir, before the server sees the loss.
                until(lambda: own.homes() == {"two": list("abcd")}, "the rules have moved", 30)
                one.process.send_signal(signal.SIGCONT)
                own.wait_for("one", "two")
                two.kill()
                own.take()
                own.take()
        placement = own.pool.placement()
    assert own.totals == {rule: [3, 12, 21, 30] for rule in "abcd"}
    assert placement["run_in_server"] == 4
    reasons = " ".join(each["reason"] for each in placement["decisions"])
    assert "Gained two" in reasons and "Lost one" in reasons


def test_two_servers_share_a_worker_and_outlive_the_loss_of_the_topics(sample, broker, name):
    with (
        Worker(broker, name, "one"),
        rounds(sample, broker, name, fallback=False) as first,
        rounds(sample, broker, name, fallback=False) as second,
    ):
        first.wait_for("one")
        second.wait_for("one")
        for own in (first, first, second, first, second):
            own.take()
        assert first.pool.placement()["events_sent"] == 6  # once for four rules
        for topic in ("work", "results"):
            broker.delete(f"{name}.{topic}")

        def is_taken():
            with suppress(Busy):
                return not second.take()

        until(is_taken, "the topics are made again", 90)
    assert first.totals == second.totals == {rule: [3, 12] for rule in "abcd"}


def test_a_request_and_a_reply_may_be_far_larger_than_a_message(sample, broker, name):
    many = sample.batch.events["A"].take(np.zeros(300_000, int))
    offsets = pa.array(np.random.default_rng(0).integers(0, 2**60, len(many)))
    many = many.set_column(many.column_names.index("_offset"), "_offset", offsets)
    early = replace(sample.batch, events={"A": many}, watermark=sample.batch.watermark - 10**9)
    with Worker(broker, name, "one"), rounds(sample, broker, name, fallback=False) as own:
        own.wait_for("one")
        (held,) = own.pool.run([Task(sample.job, {}, early)]).values()
        assert sum(table.nbytes for table in held.state.values()) > 3_000_000
        sent = own.pool.placement()["workers"][0]["bytes_sent"]
        last = replace(sample.batch, events={})
        (step,) = own.pool.run([Task(sample.job, held.state, last)]).values()
        assert own.pool.placement()["workers"][0]["bytes_sent"] - sent < 10_000  # it has the state
    assert totals(step) == [0] * 100_000


def test_without_fallback_the_rules_wait(sample, broker, name):
    with rounds(sample, broker, name, fallback=False) as own:
        until(own.pool.trouble, "it has looked for workers")
        with pytest.raises(Busy, match=r"No worker is alive.*wait"):
            own.take()


def test_a_token_serves_once(sample):
    steps = Steps()

    def answer(number, start):
        request = Request({"r": Order(part(sample, number), start)})
        return steps.answer(encode(request)).answers["r"]

    token = answer(0, (sample.job, {})).token
    assert totals(answer(1, token)) == [3]
    assert answer(1, token) is None


@pytest.mark.parametrize("value", [os.getpid, Pool, bolster.open])
def test_a_message_can_name_only_plain_values(value):
    with pytest.raises(EngineError, match="is not a plain value"):
        decode(encode(Request({}, (value,))), Request)


def test_a_worker_of_another_version_says_so(monkeypatch):
    request = encode(Request({}))
    monkeypatch.setattr(messages, "_VERSION", "99")
    assert "this is 99" in Steps().answer(request).cause


@pytest.mark.parametrize("data", [b"junk", encode(Failed("a", "b", "c"))], ids=["junk", "reply"])
def test_a_message_that_is_no_request_does_not_end_a_worker(data):
    assert "cannot be read" in Steps().answer(data).cause
