"""Several processes on one project."""

import socket
import subprocess
import threading

import pytest

import bolster
from bolster.errors import StateError
from bolster.results.answer import Question
from bolster.workspace.remote import Remote
from bolster.workspace.state import Address
from tests.interfaces.shop import NAMES, client, wrapper
from tests.support import command, rows, run, serving, write

TWO = "name\napple\nbread\n"


def names(root):
    done = run("query", NAMES, "--project", root, "--format", "csv")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_beside_a_server_and_after_it_is_killed(shop):
    project = bolster.open(shop)
    write(shop, {"more.yaml": wrapper("wrappers/more.csv")})
    with serving(shop, {"BOLSTER_TOKEN": "given"}) as server:
        assert names(shop) == TWO
        assert "release 2" in run("register", shop / "more.yaml", "--project", shop).stderr
        assert len(project.query(NAMES)) == 3
        second = run("serve", "--project", shop, "--port", 0)
        assert second.returncode == 1 and f"already being served at {server.url}" in second.stderr
        url = server.url + "/api/wrappers/more"
        assert client.delete(url, headers={"Authorization": "Bearer given"}).status_code == 200
        server.process.kill()
    assert names(shop) == TWO
    assert (project.status()["release"], len(project.query(NAMES))) == (3, 2)


def test_first_queries_at_once_make_one_release(shop):
    arguments = command("query", NAMES, "--project", shop, "--format", "csv")
    started = [subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    assert [each.communicate()[0] for each in started] == [TWO] * 4
    releases = bolster.open(shop).query(
        "SELECT ?n { [] a bol:Release ; bol:number ?n }", catalog=True
    )
    assert rows(releases) == [(1,)]


def test_an_open_project_blocks_nobody_and_sees_their_changes(shop):
    project = bolster.open(shop)
    held = project.query(NAMES), project.query("SELECT * { ?s ?p ?o }", catalog=True)
    write(shop, {"wrappers/more.yaml": wrapper("more.csv")})
    assert names(shop) == TWO + "cheese\n"
    result = project.query(NAMES)
    assert (len(result), result.release, len(held[0])) == (3, 2, 2)


def test_a_reply_that_is_cut_off_is_an_error():
    def reply(listener):
        with listener.accept()[0] as caller:
            received = b""
            while not received.endswith(b"csv"):
                received += caller.recv(4096)
            caller.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nname\r\napple\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=reply, args=[listener]).start()
        remote = Remote(Address(f"http://127.0.0.1:{listener.getsockname()[1]}", "token"))
        with pytest.raises(StateError, match="did not answer in full"):
            remote.answer(Question(NAMES), "csv", catalog=False)
