"""`backup` and `restore`."""

import io
import sqlite3
import tarfile
import threading
from contextlib import closing

import pytest

import bolster
from bolster.errors import Conflict, InvalidInput
from bolster.workspace import backups
from bolster.workspace.backups import restore
from tests.interfaces.shop import NAMES, client, make_shop, wrapper
from tests.support import rows, run, serving, write

# Its variable is not set, so that events stay in the outbox and nothing is sent.
HOOK = '[alerts.webhooks.team]\nurl = "${BOLSTER_TEST_UNSET}"\n'
PENDING = "SELECT * { GRAPH bol:events { ?s ?p ?o } } ORDER BY ?s ?p ?o"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    root = make_shop(tmp_path_factory.mktemp("backed") / "shop")
    bolster.open(root).backup(file := root.parent / "shop.tar.gz")
    return file


@pytest.mark.slow
def test_all_comes_back_from_beside_a_server_that_is_registering(tmp_path):
    root = write(make_shop(tmp_path / "shop"), {"bolster.toml": HOOK, ".env": "hidden"})
    project, done = bolster.open(root), threading.Event()
    project.create_token("ann")
    with serving(root) as server:
        project.check()
        write(root, {"wrappers/items.csv": "id,name,size\n1,apple,1\n2,bread,2\n"})
        (alert,) = client.post(server.url + "/api/check", headers=server.authorization).json()
        project.query(NAMES)

        def register():
            for number in range(2, 1000):
                text, url = f"# {number}\n{wrapper('more.csv')}", server.url + "/api/wrappers/more"
                client.put(url, content=text, headers=server.authorization).raise_for_status()
                if done.wait(0.05):
                    return

        (thread := threading.Thread(target=register)).start()
        made = run("backup", tmp_path / "b.tgz", "--project", root)
        done.set()
        thread.join()
    assert made.returncode == 0, made.stderr
    assert (tmp_path / "b.tgz").stat().st_mode & 0o077 == 0
    release = restore(tmp_path / "b.tgz", new := tmp_path / "new")["release"]
    copy = bolster.open(new)
    assert copy.status()["release"] == release > 1  # the files are those of the catalogue
    assert (new / "wrappers/more.yaml").read_text().startswith(f"# {release}\n")
    assert copy.releases()[1:] == project.releases()[1 - release :]
    assert rows(copy.query(NAMES)) == [("apple",), ("bread",), ("cheese",)]
    assert copy.alert(alert["id"])["kind"] == "column-added"
    assert (
        rows(copy.query(PENDING, catalog=True)) == rows(project.query(PENDING, catalog=True)) != []
    )
    for name in ("token", "tokens.json", "salt"):
        assert (new / ".bolster" / name).read_bytes() == (root / ".bolster" / name).read_bytes()
        assert (new / ".bolster" / name).stat().st_mode & 0o077 == 0
    assert not (new / ".env").exists()


def test_nothing_is_overwritten(archive, tmp_path):
    with pytest.raises(Conflict, match="exists"):
        bolster.open(archive.parent / "shop").backup(archive)
    with pytest.raises(Conflict, match="not empty"):
        restore(archive, write(tmp_path, {"notes.txt": "mine"}))
    assert [each.name for each in tmp_path.iterdir()] == ["notes.txt"]


def test_without_data_and_with_the_workload(archive, tmp_path):
    root = write(archive.parent / "shop", {".bolster/workload.jsonl": "{}\n"})
    bolster.open(root).backup(tmp_path / "b.tgz", data=False)
    restore(tmp_path / "b.tgz", tmp_path / "new")
    assert [each.name for each in (tmp_path / "new/wrappers").iterdir()] == ["items.yaml"]
    assert (tmp_path / "new/.bolster/workload.jsonl").read_text() == "{}\n"


def test_private_files_stay_private_and_no_backup_holds_another(tmp_path):
    root = write(make_shop(tmp_path / "shop"), {"bolster.toml": "", "notes.csv.gz": "a"})
    (root / "bolster.toml").chmod(0o600)
    (project := bolster.open(root)).status()
    write(root, {".bolster/workload.jsonl": "{}\n"})
    counts = [project.backup(root / name)["files"] for name in ("monday", "tuesday")]
    restore(root / "tuesday", new := tmp_path / "new")
    assert counts[0] == counts[1]
    assert (new / "notes.csv.gz").exists() and not (new / "monday").exists()
    for name in ("bolster.toml", ".bolster/workload.jsonl"):
        assert (new / name).stat().st_mode & 0o077 == 0


def test_a_database_that_empties_its_log_meanwhile_loses_no_row(tmp_path, monkeypatch):
    root = make_shop(tmp_path / "shop")
    with closing(sqlite3.connect(root / "a.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t AS SELECT 7")

        def copy_then_checkpoint(file, out, *more, copy=backups.shutil.copyfileobj):
            copy(file, out, *more)
            if str(file.name).endswith("a.db") and (root / "a.db-wal").stat().st_size:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        with monkeypatch.context() as patch:
            patch.setattr(backups.shutil, "copyfileobj", copy_then_checkpoint)
            bolster.open(root).backup(tmp_path / "b.tgz")
    restore(tmp_path / "b.tgz", tmp_path / "new")
    with closing(sqlite3.connect(tmp_path / "new/a.db")) as database:
        assert database.execute("SELECT * FROM t").fetchall() == [(7,)]


@pytest.mark.parametrize(
    ("name", "type"),
    [
        ("../../escaped", tarfile.REGTYPE),
        ("wrappers/../../../escaped", tarfile.REGTYPE),
        ("{tmp}/escaped", tarfile.REGTYPE),
        (".bolster/memo/release", tarfile.REGTYPE),
        ("wrappers/items.yaml", tarfile.REGTYPE),
        ("link", tarfile.SYMTYPE),
        ("link", tarfile.LNKTYPE),
        ("pipe", tarfile.FIFOTYPE),
    ],
)
def test_a_member_that_no_backup_has(archive, tmp_path, name, type):
    with tarfile.open(archive) as good, tarfile.open(tmp_path / "b.tgz", "w:gz") as bad:
        for member in good:
            bad.addfile(member, good.extractfile(member))
        odd = tarfile.TarInfo(name.format(tmp=tmp_path))
        odd.type, odd.linkname = type, str(tmp_path)
        bad.addfile(odd, io.BytesIO())
    with pytest.raises(InvalidInput, match="restored"):
        restore(tmp_path / "b.tgz", tmp_path / "new")
    assert [each.name for each in tmp_path.iterdir()] == ["b.tgz"]


@pytest.mark.parametrize("end", [0, 50, -500, -4])
def test_a_backup_that_was_cut_off(archive, tmp_path, end):
    write(tmp_path, {"b.tgz": archive.read_bytes()[:end]})
    with pytest.raises(InvalidInput, match="not a whole backup"):
        restore(tmp_path / "b.tgz", tmp_path / "new")
    assert not (tmp_path / "new").exists()
