"""A real Kafka broker on loopback, in KRaft mode, and real workers. `make kafka` fetches it."""

import shutil
import subprocess
import time
from functools import cached_property
from pathlib import Path

from tests.servers import free_port
from tests.support import REPOSITORY, command

JARS = REPOSITORY / ".kafka"
_JAVA = ["java", "-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{JARS}/*"]
_SETTINGS = """\
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://{address},CONTROLLER://127.0.0.1:{controller}
log.dirs={folder}/data
auto.create.topics.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=500
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
log.cleaner.dedupe.buffer.size=2097152
"""


def absence():
    """Why no broker can be started here, if so."""
    if not any(JARS.glob("kafka_2.13-*.jar")):
        return "there is no Kafka broker: `make kafka` fetches it, with Maven"
    return None if shutil.which("java") else "Kafka needs Java 17 or later"


class Broker:
    def __init__(self, folder: Path):
        self.address, self.process = f"127.0.0.1:{free_port()}", None
        self._settings, self._log = folder / "server.properties", folder / "broker.log"
        self.data = folder / "data"
        self._settings.write_text(
            _SETTINGS.format(address=self.address, controller=free_port(), folder=folder)
        )
        tool = [*_JAVA, "kafka.tools.StorageTool", "format", "-t", "Ym9sc3Rlci10ZXN0LWlkMQ"]
        subprocess.run([*tool, "-c", self._settings], check=True, capture_output=True)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        from confluent_kafka import KafkaException

        with self._log.open("a") as out:
            arguments = [*_JAVA, "kafka.Kafka", self._settings]
            self.process = subprocess.Popen(arguments, stdout=out, stderr=out)
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if self.admin.list_topics(timeout=1).brokers:
                    return
            except KafkaException:
                time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"The broker did not start:\n{self._log.read_text()}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def create(self, topic, partitions=1):
        from confluent_kafka.admin import NewTopic

        self.admin.create_topics([NewTopic(topic, partitions)])[topic].result()

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()

    def producer(self, **options):
        """It writes each message once and in order, also across a restart."""
        from confluent_kafka import Producer

        return Producer({**self._options, "enable.idempotence": True, **options})

    @property
    def _options(self):
        return {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 200}

    @cached_property
    def admin(self):
        from confluent_kafka.admin import AdminClient

        return AdminClient(self._options)


class Worker:
    """A real `bolster worker`, whose death the group notices within two seconds."""

    def __init__(self, broker, pool, name):
        self.name, self.process = name, None
        self._arguments = ["--brokers", broker.address, "--pool", pool, "--name", name]
        self._arguments += ["-X", "session.timeout.ms=2000", "-X", "heartbeat.interval.ms=200"]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = subprocess.Popen(
            command("worker", *self._arguments), stderr=subprocess.DEVNULL
        )

    def kill(self):
        self.process.kill()
        self.process.wait()
