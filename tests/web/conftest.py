import socket
from contextlib import ExitStack
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest

from guilds.directory import create_guild
from tests.support.cast import Api, browser_of, connect_providers, make_user

MIB = 2**20


class RawRequest:
    """Sends its headers at once, and of its body only what the test gives it."""

    def __init__(self, url, method, path, size, headers):
        self.socket = socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30)
        framing = {"Transfer-Encoding": "chunked"} if size is None else {"Content-Length": size}
        lines = [f"{name}: {value}\r\n" for name, value in (framing | headers).items()]
        start = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        self.socket.sendall(f"{start}{''.join(lines)}\r\n".encode())

    def send_chunk(self, size):
        self.socket.sendall(b"%x\r\n%b\r\n" % (size, bytes(size)))

    def reply(self):
        with HTTPResponse(self.socket) as reply:
            reply.begin()
            reply.body = reply.read()
        return reply


@pytest.fixture
def begin(server):
    with ExitStack() as opened:

        def begin(path, size, headers=None, method="POST"):
            request = RawRequest(server, method, path, size, headers or {})
            opened.enter_context(request.socket)
            return request

        yield begin


@pytest.fixture
def neighbour(provider):
    create_guild("other", "Other", "test")
    connect_providers("other", provider)
    return Api.with_new_key("other", "admin")


@pytest.fixture
def login(guild):
    session = browser_of(make_user("alice", "admin")).session.session_key
    return {"Cookie": f"sessionid={session}"}
