"""Real database servers on loopback, each in a folder of its own."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "s3cret-pw"


def program(name):
    """Without it the test is skipped, except in CI."""
    folders = [os.environ["PATH"], "/usr/sbin", *sorted(glob.glob("/usr/lib/postgresql/*/bin"))]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _folder(user):
    """Database servers refuse to run as root."""
    with tempfile.TemporaryDirectory() as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, user)
        yield Path(folder), {"user": user if os.geteuid() == 0 else None, "cwd": folder}


@contextmanager
def _running(command, is_ready, log, stop, **options):
    with log.open("w") as out:
        process = subprocess.Popen(command, stdout=out, stderr=out, **options)
    try:
        while not is_ready():
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        yield
    finally:
        process.send_signal(stop)
        process.wait()


@contextmanager
def postgresql():
    """Gives the server's URL without a database; the user `postgres` has PASSWORD."""
    initdb, server, ready = map(program, ("initdb", "postgres", "pg_isready"))
    port = str(free_port())
    with _folder("postgres") as (folder, owner):
        (folder / "password").write_text(PASSWORD)
        setup = "-D data -U postgres --pwfile password -A password -E UTF8 --locale C.UTF-8 -N"
        subprocess.run([initdb, *setup.split()], check=True, capture_output=True, **owner)
        command = [server, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]

        def is_ready():
            return subprocess.run([ready, "-q", "-h", "127.0.0.1", "-p", port]).returncode == 0

        with _running(command, is_ready, folder / "log", signal.SIGINT, **owner):
            yield f"postgresql://postgres:{PASSWORD}@127.0.0.1:{port}"


def psql(url, script):
    command = [program("psql"), url, "-qAt", "-v", "ON_ERROR_STOP=1"]
    done = subprocess.run(command, input=script, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def mariadb():
    """Gives the server's URL without a database; the user `tester` has PASSWORD and all rights."""
    install, server = map(program, ("mariadb-install-db", "mariadbd"))
    port = free_port()
    with _folder("mysql") as (folder, owner):
        own = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        subprocess.run([install, *own, "--skip-test-db"], check=True, capture_output=True, **owner)
        (folder / "start.sql").write_text(
            f"GRANT ALL ON *.* TO tester@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
        )
        command = [server, *own, "--bind-address=127.0.0.1", f"--port={port}"]
        command += [f"--socket={folder}/socket", f"--init-file={folder}/start.sql"]
        command += ["--skip-name-resolve", "--innodb-flush-log-at-trx-commit=0"]
        command += ["--character-set-server=utf8mb4"]

        def is_ready():
            return "ready for connections" in (folder / "log").read_text()

        with _running(command, is_ready, folder / "log", signal.SIGTERM, **owner):
            yield f"mysql://tester:{PASSWORD}@127.0.0.1:{port}"
