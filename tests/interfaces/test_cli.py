"""The real command: what it prints, where, and how it exits."""

import io
import json
import os
import pty
import signal
import socket
import subprocess

import pyarrow.parquet as pq
import pytest

from tests.interfaces.shop import ENDLESS, HUGE, NAMES, make_shop, wrapper
from tests.support import command, run, write

STOCK = "SELECT ?n { ?i :stock ?n }"
WITHOUT_JAVA = os.environ | {"PATH": ""}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    files = {"stock.yaml": wrapper("stock.csv", "stock"), "stock.csv": "id,stock\n1,5\n2,\x1b[2J\n"}
    return make_shop(tmp_path_factory.mktemp("cli"), files=files)


def printed(*arguments, **options):
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_example(tmp_path):
    assert printed("init", "--example", cwd=tmp_path) == ""
    assert printed("query", "lag-ratio", cwd=tmp_path).splitlines() == [
        "app  lagRatio",
        "---  --------",
        "  1       0.6",
        "  1      0.75",
        "  1       0.9",
        "  2      0.05",
        "  2       0.1",
    ]
    plan = json.loads(printed("explain", "lag-ratio", "--format", "json", cwd=tmp_path))
    assert sorted(map(sorted, plan["covers"])) == [["w1", "w3"], ["w3", "w4"]]
    findings = json.loads(printed("validate", "--format", "json", cwd=tmp_path, env=WITHOUT_JAVA))
    assert [each["kind"] for each in findings] == ["not-checked"]


def test_an_empty_project_answers(tmp_path):
    printed("init", tmp_path / "new")
    assert printed("query", "SELECT ?s { ?s ?p ?o }", "--project", tmp_path / "new") == "s\n-\n"


def test_a_table_is_aligned_and_safe_for_a_terminal(root):
    query = r"""SELECT ?text ?n { VALUES (?text ?n) { ("日本語" 0.000000001) ("a\nb\u001B" 10)
        ("Gent"@nl UNDEF) (UNDEF -2.5) } } ORDER BY ?n"""
    assert printed("query", "-", input=query, cwd=root).splitlines() == [
        "text               n",
        "-------  -----------",
        "Gent@nl",
        "                -2.5",
        "日本語   0.000000001",
        "a\\nb\ufffd             10",
    ]


def test_formats_parameters_and_the_catalogue(root):
    data = subprocess.check_output(
        command("query", "by-id", "-p", "id=2", "--format", "parquet"), cwd=root
    )
    assert pq.read_table(io.BytesIO(data)).to_pylist() == [{"name": "bread"}]
    assert printed("query", "--catalog", "ASK { ?w a S:Wrapper }", cwd=root) == "true\n"
    assert printed("explain", "queries/by-id.rq", cwd=root).startswith("Wrappers: items\n")


def test_a_partial_answer_warns_on_stderr(root):
    done = run("query", STOCK, "--partial", "--format", "csv", cwd=root)
    assert (done.returncode, done.stdout) == (0, "n\n5\n")
    assert done.stderr.startswith("Warning: Left out:") and "\x1b" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["query", STOCK], 1, "stock.csv"),
        (["query", "SELECT ?x\n{ ?x }"], 2, "query, line 2"),
        (["query", "by_id"], 2, "Did you mean 'by-id'"),
        (["query", "absent.rq"], 2, "absent.rq: It cannot be read"),
        (["query", "DROP ALL"], 2, "Update is not supported"),
        (["query", "ASK { ?s ?p '\udcff' }"], 2, "UTF-8"),
        (["query", NAMES, "--format", "ttl"], 2, "json, xml, csv"),
        (["query", "by-id", "-p", "id"], 2, "NAME=VALUE"),
        (["query", "by-id", "-p", "id=1", "-p", "id=2"], 2, "more than once"),
        (["query", NAMES, "--project", "absent"], 2, "bolster init"),
        (["register", "wrappers/more.csv"], 2, "wrappers/more.csv"),
        (["register", "wrappers"], 2, "cannot be read"),
        (["init"], 2, "already has"),
        (["init", "wrappers/more.csv"], 2, "cannot be written"),
    ],
)
def test_a_failure_is_one_line_on_stderr(root, arguments, code, words):
    done = run(*arguments, cwd=root)
    assert (done.returncode, done.stdout) == (code, "")
    (line,) = (
        line
        for line in done.stderr.splitlines()
        if not line.startswith(("Working", "Staging", "Running"))
    )
    assert line.startswith("Error: ") and words in line and "\x1b" not in line


def test_validate_fails_on_a_project_that_never_had_a_release(shop):
    write(shop, {"ontology/more.ttl": "\n:a :b"})
    done = run("validate", cwd=shop)
    assert done.returncode == 2 and done.stdout.startswith("error: ontology/more.ttl, line 1")


def test_a_port_that_is_taken(shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("serve", "--port", taken.getsockname()[1], cwd=shop)
    assert done.returncode == 1 and "Choose another with --port" in done.stderr


def test_a_reader_that_leaves_early(root):
    query = "SELECT ?a ?b " + HUGE + " LIMIT 100000"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("query", query, "--format", "csv"), cwd=root, **pipes) as process:
        assert process.stdout.readline() == b"a,b\r\n"
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


def test_a_terminal_shows_progress_and_an_interrupt_ends_the_query(root):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        command("query", ENDLESS, "--format", "csv"),
        cwd=root,
        stderr=theirs,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        shown = b""
        while shown.count(b"Running the query") < 3 and b"Error" not in shown:
            shown += os.read(ours, 1024)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert b"Error" not in shown + os.read(ours, 65536)
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
