"""Building, publishing, and all that can go wrong with a file."""

import json
import os
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import pytest

import bolster
from bolster.errors import DiskFull, SourceError, Unsupported
from bolster.runtime import output
from bolster.tuning.views.store import Stopped, TooBig
from tests.materializations.lab import Lab, rank
from tests.materializations.sales import HEAD, KINDS, Sales, bag, sales_wrapper
from tests.support import REPOSITORY, make_project, run, write

TOTAL = HEAD + 'SELECT (SUM(?amount) AS ?sum) {{ ?s :kind "{}" ; :amount ?amount }}'
SAMPLES, UNSEEN = [TOTAL.format(kind) for kind in KINDS[:3]], TOTAL.format(KINDS[3])


@pytest.fixture
def option(lab):
    return max(lab.options(SAMPLES), key=rank)


def assert_right(lab, sales, used):
    assert bag(lab.body(UNSEEN)) == sales.expected(UNSEEN)
    assert bool(lab.used) == used


def test_a_view_is_read_only_once_a_route_names_it(lab, sales, option):
    name = lab.build(option).name
    assert_right(lab, sales, used=False)
    lab.route(UNSEEN, [name])
    assert_right(lab, sales, used=True)
    lab.route(UNSEEN, [])
    assert_right(lab, sales, used=False)


def test_a_new_shape_reads_a_view_only_if_that_leaves_it_no_join(lab, sales):
    lab.keep(SAMPLES)
    renamed = HEAD + "SELECT ?k (SUM(?a) AS ?t) { ?x :amount ?a . ?x :kind ?k } GROUP BY ?k"
    wider = HEAD + "SELECT (SUM(?a) AS ?t) { ?x :amount ?a ; :kind ?k . ?y :kind ?k }"
    for text, used in ((renamed, True), (wider, False)):
        assert bag(lab.body(text)) == sales.expected(text)
        assert bool(lab.used) == used


def test_a_new_shape_does_not_trade_one_scan_for_a_join_with_a_view(lab):
    pattern = HEAD + "SELECT * { ?s :amount ?amount }"
    lab.keep([pattern])
    lab.body(HEAD + "SELECT * { ?s :kind ?kind OPTIONAL { ?s :amount ?amount } }")
    assert not lab.used
    lab.body(pattern + " LIMIT 100")
    assert lab.used


@pytest.mark.slow
def test_queries_stay_right_while_a_view_is_built_and_dropped(lab, sales):
    entry, expected, done = lab.keep(SAMPLES), sales.expected(UNSEEN), threading.Event()

    def ask():
        answers = [bag(lab.body(UNSEEN))]
        while not done.wait(0.005):
            answers.append(bag(lab.body(UNSEEN)))
        return answers

    with ThreadPoolExecutor(2) as pool:
        asking = [pool.submit(ask) for _ in range(2)]
        try:
            for _ in range(3):
                lab.store.drop(entry.name)
                lab.build(entry.option)
                lab.build(entry.option, background=True)
        finally:
            done.set()
    assert all(answer == expected for each in asking for answer in each.result())
    assert_right(lab, sales, used=True)


def test_new_constants_share_a_cached_statement(lab):
    lab.keep(SAMPLES)
    lab.body(SAMPLES[0])
    lab.body(UNSEEN)
    assert lab.used and lab.seen.warm


@pytest.mark.slow
def test_python_and_the_command_use_it_without_a_server(lab, sales):
    name = lab.keep(SAMPLES).name
    explained = json.loads(run("explain", UNSEEN, "--project", lab.root, "--format", "json").stdout)
    assert [each["name"] for each in explained["materializations"]] == [name]
    project = bolster.open(lab.root)
    assert name in project.explain(UNSEEN)["sql"]
    with project.answer(UNSEEN, "json").body as body:
        assert bag(body.read()) == sales.expected(UNSEEN)


def test_with_tuning_off_nothing_is_read(lab, sales):
    lab.keep(SAMPLES)
    write(sales.root, {"bolster.toml": "[tuning]\nenabled = false"})
    assert_right(Lab(sales.root), sales, used=False)


@pytest.mark.slow
def test_with_nothing_kept_a_query_does_not_import_the_views(sales):
    script = (
        "import sys, bolster; bolster.open(sys.argv[1]).query(sys.argv[2]); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, sales.root, UNSEEN], text=True)
    assert "bolster.runtime.kept" in modules
    assert "bolster.tuning.views" not in modules


def test_a_project_may_have_a_pattern_for_a_name(tmp_path):
    sales = Sales(tmp_path / "it's [1]*", Random(1))
    lab = Lab(sales.root)
    lab.keep(SAMPLES)
    assert_right(lab, sales, used=True)


def flip(path):
    status, data = path.stat(), bytearray(path.read_bytes())
    data[40] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("damage", "restarts"),
    [(flip, False), (flip, True), (os.unlink, False), (lambda p: p.write_bytes(b""), False)],
)
def test_a_damaged_file_is_dropped_and_the_sources_answer(damage, restarts, lab, sales):
    entry = lab.keep(SAMPLES)
    assert_right(lab, sales, used=True)
    damage(lab.folder / entry.file)
    lab = Lab(lab.root) if restarts else lab
    assert_right(lab, sales, used=False)
    assert (lab.files(), lab.store.entries()) == ([], [])


def test_a_damaged_manifest_keeps_nothing(lab, sales):
    lab.keep(SAMPLES)
    flip(lab.folder / "manifest")
    assert_right(lab, sales, used=False)
    assert Lab(lab.root).files() == []


def test_a_file_that_was_only_touched_stays(lab, sales):
    entry = lab.keep(SAMPLES)
    assert_right(lab, sales, used=True)
    os.utime(lab.folder / entry.file, (0, 0))
    lab.body(UNSEEN)
    assert_right(lab, sales, used=True)


@pytest.mark.parametrize("has_read", [False, True])
def test_a_query_outlives_the_dropping_of_its_view(has_read, lab, sales, monkeypatch):
    entry, running = lab.keep(SAMPLES), output.write

    def dropping(*given):
        result = running(*given) if has_read else None
        lab.store.drop(entry.name)
        return result or running(*given)

    monkeypatch.setattr(output, "write", dropping)
    assert_right(lab, sales, used=has_read)


def test_a_build_that_is_too_big_or_stopped_leaves_the_old_one(lab, sales, option):
    entry = lab.keep(SAMPLES)
    with pytest.raises(TooBig) as raised:
        lab.build(option, max_bytes=entry.bytes - 1)
    assert raised.value.bytes == entry.bytes
    with pytest.raises(Stopped):
        lab.build(option, should_stop=lambda: any(lab.folder.glob("*/draft")), background=True)
    assert lab.files() == [entry.file]
    assert_right(lab, sales, used=True)


@pytest.mark.slow
def test_a_huge_result_is_given_up_long_before_its_end(sales):
    lab = Lab(write(sales.root, {"bolster.toml": "[engine]\nmemory_limit = '1GB'"}))
    steps = " ".join(f"?s{i} :kind ?k ; :amount ?a{i} ." for i in range(8))
    (whole, *_) = sorted(lab.options([f"{HEAD}SELECT * {{ {steps} }}"]), key=rank, reverse=True)
    with pytest.raises(TooBig):  # it has billions of rows
        lab.build(whole, max_bytes=10_000)
    assert lab.files() == []


@pytest.mark.parametrize("room", [100, 1000])  # for no file; and for the view but not the manifest
def test_a_full_disk_leaves_no_trace(room, lab, sales, option):
    lab.store.drop(lab.build(option).name)  # so that the proofs are made
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(DiskFull, match="too large"):
            lab.build(option)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (lab.files(), lab.store.entries()) == ([], [])
    assert_right(lab, sales, used=False)


KILLED = """
import os, pathlib, sys
from tests.materializations.lab import Lab
lab = Lab(pathlib.Path(sys.argv[1]))
def kill():
    return any(lab.folder.glob("*/draft")) and os.kill(os.getpid(), 9)
lab.build(lab.store.entries()[0].option, should_stop=kill)
"""


@pytest.mark.slow
def test_a_kill_leaves_no_trace(lab, sales):
    entry = lab.keep(SAMPLES)
    killed = subprocess.run([sys.executable, "-c", KILLED, lab.root], cwd=REPOSITORY)
    assert killed.returncode == -signal.SIGKILL
    assert len(lab.files()) > 1
    lab = Lab(lab.root)
    assert lab.files() == [entry.file]
    assert_right(lab, sales, used=True)


def test_a_view_outlasts_a_release_that_does_not_bear_on_it(lab, sales):
    lab.keep(SAMPLES)
    sales.toggle_inverse()
    sales.draw_shops()
    assert_right(lab, sales, used=True)
    sales.toggle_wrapper("archive")
    assert_right(lab, sales, used=False)


def test_a_deleted_wrappers_data_goes_at_once(lab, sales, option):
    sales.toggle_wrapper("archive")
    lab.keep(SAMPLES)
    before = lab.runtime
    sales.toggle_wrapper("archive")
    assert_right(lab, sales, used=False)
    assert lab.files() == []
    with pytest.raises(Stopped):  # a cycle that began before the release
        lab.store.build(before, option, 2**20)
    assert lab.files() == []


@pytest.mark.parametrize("skips", [False, True])
def test_bad_values_fail_or_are_noted_as_they_are_without_it(skips, lab, sales):
    (sales.root / "wrappers/sales.yaml").write_text(
        sales_wrapper("sales", "on_bad_value: skip\n" * skips)
    )
    expected = sales.expected(UNSEEN)
    sales.write("sales/bad.csv", [sales.draw_sale() | {"kind": KINDS[3], "amount": "lots"}])
    notes = lab.answer(UNSEEN, partial=True).left_out
    lab.keep(SAMPLES)
    answer = lab.answer(UNSEEN, partial=not skips)
    assert lab.used
    assert (bag(answer.body.read()), answer.left_out) == (expected, notes)
    assert "lots" in notes[0]
    if not skips:
        with pytest.raises(SourceError, match="lots"):
            lab.answer(UNSEEN)


def test_a_database_is_kept_only_under_a_max_age(tmp_path):
    wrapper = "read: {{database: s.db, table: t{}}}\nview: '?s :kind ?kind ; :amount ?amount .'"
    ontology = ":kind a owl:DatatypeProperty . :amount a owl:DatatypeProperty ."
    make_project(tmp_path, ontology, {"s.yaml": wrapper.format(", max_age: 3600")})
    with closing(sqlite3.connect(tmp_path / "wrappers/s.db")) as database:
        database.executescript(
            "CREATE TABLE t(kind TEXT, amount INTEGER);"
            "INSERT INTO t VALUES ('tools', 2), ('tools', 3), ('food', 9)"
        )
    lab = Lab(tmp_path)
    entry = lab.keep(SAMPLES)
    assert lab.values(UNSEEN) == [("5",)]
    assert lab.used
    (tmp_path / "wrappers/s.yaml").write_text(wrapper.format(""))
    assert lab.values(UNSEEN) == [("5",)]
    assert not lab.used
    with pytest.raises(Unsupported, match="max_age"):
        lab.build(entry.option)
