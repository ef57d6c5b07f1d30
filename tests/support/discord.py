"""Discord's sign-in and API, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

GUILDS = "/users/@me/guilds"
OWNS_TEA = (200, [{"id": "tea", "owner": True}])


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body, *headers = self.reply()
        self.send_response(status)
        for name, value in [("Content-Type", "application/json"), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = answer

    def reply(self):
        if self.path.startswith("/oauth2/authorize"):
            asked = dict(parse_qsl(urlsplit(self.path).query))
            return 302, {}, ("Location", f"{asked['redirect_uri']}?code=c&state={asked['state']}")
        reply = self.server.replies[self.path.removeprefix("/api/v10")]
        return reply() if callable(reply) else reply

    def log_message(self, *args):
        pass


@contextmanager
def mock_discord(settings):
    """Yields its replies by path: a status, a body and any headers, or a function for them."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        mock.replies = {
            "/oauth2/token": (200, {"access_token": "discord-token", "expires_in": 604800}),
            "/users/@me": (200, {"id": "1100000000000000009", "username": "carol"}),
            GUILDS: OWNS_TEA,
        }
        settings.DISCORD_URL = f"http://127.0.0.1:{mock.server_port}"
        settings.DISCORD_APP = app = {"client_id": "1", "secret": "2"}
        configured = settings.SOCIALACCOUNT_PROVIDERS["discord"] | {"APPS": [app]}
        settings.SOCIALACCOUNT_PROVIDERS = {"discord": configured}
        yield mock.replies
        mock.shutdown()
