import socket

import pytest

from tests.interfaces.shop import make_shop


@pytest.fixture
def shop(tmp_path):
    return make_shop(tmp_path / "shop")


class Listener:
    """A loopback port that answers nobody, and tells whether anybody tried."""

    def __init__(self, bound):
        self._bound = bound
        self.url = f"http://127.0.0.1:{bound.getsockname()[1]}/"

    def was_called(self):
        self._bound.setblocking(False)
        try:
            self._bound.accept()[0].close()
        except BlockingIOError:
            return False
        return True


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as bound:
        yield Listener(bound)
