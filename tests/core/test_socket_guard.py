"""The guards that keep tests on loopback. Only a listener of this test's own is ever dialled."""

import socket
import subprocess
import sys

import pytest
from pytest_socket import SocketConnectBlockedError


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def dial_in_child(host, port):
    code = f"import socket; socket.socket().connect(({host!r}, {port}))"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


# A spelling of 127.0.0.1 that neither guard knows. If a guard failed, it would reach the listener.
UNLISTED = "2130706433"


def test_a_test_and_its_children_may_dial_loopback(listener):
    socket.create_connection(listener.getsockname()).close()
    assert dial_in_child(*listener.getsockname()).returncode == 0
    for _ in range(2):
        listener.accept()[0].close()


@pytest.mark.filterwarnings("ignore:A test tried to use socket")
def test_neither_may_dial_an_address_that_is_not_listed(listener):
    port = listener.getsockname()[1]
    with socket.socket() as client, pytest.raises(SocketConnectBlockedError):
        client.connect((UNLISTED, port))
    assert "a test tried to dial" in dial_in_child(UNLISTED, port).stderr
    with pytest.raises(BlockingIOError):
        listener.accept()
