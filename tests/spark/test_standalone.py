"""A standalone master and two workers on 127.0.0.1."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from bolster.engines import spark
from bolster.engines.spark.driver import free_port, spark_home
from tests.spark.conftest import QUICK_JVM
from tests.spark.shared import opened, parquet, wrapper
from tests.support import rows

pytestmark = pytest.mark.spark
QUERY = "SELECT (SUM(?id) AS ?sum) (COUNT(*) AS ?count) { ?s :id ?id }"


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def executor_of(worker):
    """A worker has other children: spark-class may leave it a shell that nobody waits for."""
    for child in worker.children():
        with suppress(psutil.NoSuchProcess):
            if any(word.endswith("ExecutorBackend") for word in child.cmdline()):
                return child
    pytest.fail("The worker runs no executor")


class Standalone:
    def __init__(self, folder):
        self.folder, self.port, self.processes = folder, free_port(), []
        self.url = f"spark://127.0.0.1:{self.port}"

    def start(self):
        self._daemon("master.Master", "--port", self.port)
        until(lambda: "ALIVE" in (self.folder / "0.log").read_text())  # or the others wait 20 s
        for _ in range(2):
            work = self.folder / f"work-{len(self.processes)}"
            self._daemon("worker.Worker", "--cores", 2, "--memory", "1g", "-d", work, self.url)

    def _daemon(self, name, *arguments):
        own = {"SPARK_HOME": spark_home(), "SPARK_LOCAL_IP": "127.0.0.1"}
        own |= {"SPARK_LOCAL_DIRS": self.folder, "SPARK_DAEMON_MEMORY": "256m"}
        own["SPARK_DAEMON_JAVA_OPTS"] = f"{QUICK_JVM} -Dspark.master.rest.enabled=false"
        command = [spark_home() / "bin/spark-class", f"org.apache.spark.deploy.{name}"]
        command += ["--host", "127.0.0.1", "--webui-port", 0, *arguments]
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            environment = os.environ | {name: str(value) for name, value in own.items()}
            started = psutil.Popen(
                list(map(str, command)), stdout=log, stderr=subprocess.STDOUT, env=environment
            )
        self.processes.append(started)

    def kill(self, processes):
        """As when their machines go: with the executors."""
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                for each in (*process.children(recursive=True), process):
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
                process.wait()


@pytest.fixture
def standalone(tmp_path):
    cluster = Standalone(tmp_path)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.kill(cluster.processes)


def test_a_lost_worker_changes_no_answer_and_a_lost_cluster_gives_none(tmp_path, standalone):
    options = f"""{{"spark.executor.memory" = "512m", "spark.driver.memory" = "512m",
        "spark.log.level" = "INFO", "spark.executor.extraJavaOptions" = "{QUICK_JVM}",
        "spark.driver.extraJavaOptions" = "{QUICK_JVM}"}}""".replace("\n", "")
    toml = f'[spark]\nurl = "{standalone.url}"\nshared = ["."]\ntimeout = 4\noptions = {options}\n'
    toml = "[engine]\ntimeout = 90\n" + toml
    files = {f"{i}.parquet": parquet(id=range(i * 1000, i * 1000 + 1000)) for i in range(4)}
    files["w.yaml"] = wrapper("path: '*.parquet'", [])
    expected = [(sum(range(4000)), 4000)]
    with opened(tmp_path / "project", toml, files) as project, ThreadPoolExecutor(1) as pool:
        engine = project._workspace.cluster
        link = engine.link(lambda: None)

        def has_both_workers():
            with engine.session() as session:
                return "splits=4" in session.native("EXPLAIN SELECT * FROM range(9)")[0][0]

        until(has_both_workers)
        assert rows(project.query(QUERY, engine="spark")) == expected
        assert engine.cores == 4

        executor = executor_of(standalone.processes[1])
        executor.suspend()  # so that the tasks which it is given are still running when it dies
        answer = pool.submit(lambda: rows(project.query(QUERY, engine="spark")))
        try:
            until(lambda: answer.done() or any(o.tasks for o in list(link.connection.operations)))
            assert not answer.done()
        finally:
            standalone.kill(standalone.processes[1:2])
        assert answer.result() == expected
        log = (tmp_path / "project/.bolster/spark.log").read_text()
        assert "failed because while it was being computed, its executor exited" in log

        standalone.kill(standalone.processes)
        with pytest.raises(spark.ClusterLost, match="Check that the cluster is up"):
            project.query(QUERY, engine="spark")
        assert rows(project.query(QUERY)) == expected  # DuckDB reads the shared files
        until(lambda: not link.driver.is_alive)
