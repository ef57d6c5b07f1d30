import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from attempts.alerts import channels
from attempts.ledger import verification
from tests.support.cast import set_rate

# At the rate below, a call within these bounds holds 0.10.
DIME = {"maxInputTokens": 100_000, "maxOutputTokens": 0}


@pytest.fixture(autouse=True)
def priced_and_verified(guild):
    set_rate(perMillion="1", outputPerMillion="2")
    yield
    assert verification.verify("tea") == verification.verify_deployment() == []


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(
            (self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        )
        if self.path == "/hung":
            self.server.released.wait(60)
        while self.path == "/trickle" and not self.server.released.wait(0.02):
            self.wfile.write(b"H")
        self.server.answering.wait(30)
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def hook(guild, settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        mock.posts, mock.statuses, mock.answering = [], [], threading.Event()
        mock.released, mock.retry_after = threading.Event(), ""
        mock.socket.listen(128)
        mock.answering.set()
        mock.url = f"http://127.0.0.1:{mock.server_port}"
        settings.WEBHOOK_ORIGINS = [mock.url]
        channels.set_channel("tea", "webhook", f"{mock.url}/api/webhooks/1/token", "test")
        yield mock
        mock.released.set()
        mock.shutdown()
