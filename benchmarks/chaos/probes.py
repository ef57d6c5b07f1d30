"""Single requests, made at chosen moments of a fault."""

import json
import socket
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import httpx

from benchmarks.chaos.provider import PROBE
from benchmarks.chaos.traffic import QUESTIONS
from benchmarks.rig import wait_until

CALLS_IN_FLIGHT = 40
LEAVING_CLIENTS = 35
PATIENCE_SECONDS = 60
CHAT = "/v1/chat/completions"


def comes_true(condition, seconds=PATIENCE_SECONDS):
    with suppress(TimeoutError):
        return bool(wait_until(condition, seconds))
    return False


class Probes:
    def __init__(self, urls, keys, provider):
        self._urls, self._keys, self._provider = urls, keys, provider
        # A new connection each time: a kept one may lead to a server that has since been killed.
        limits = httpx.Limits(max_keepalive_connections=0)
        self._http = httpx.Client(timeout=PATIENCE_SECONDS, limits=limits)
        self.abandoned, self.unconfirmed = [], set()  # Correlation ids.

    def get(self, url):
        return self._status("GET", url, headers=self._headers("open"))

    def call(self, url, guild_id="open", correlation_id=None):
        correlation_id = correlation_id or str(uuid.uuid4())
        headers = self._headers(guild_id) | {"X-Costledger-Correlation-Id": correlation_id}
        status = self._status("POST", url + CHAT, json=_body(correlation_id), headers=headers)
        if status == 424:
            self.unconfirmed.add(correlation_id)
        return status

    def serves_again(self, url):
        return comes_true(lambda: self.call(url) == self.get(f"{url}/readyz") == 200)

    def evaluates(self, url):
        """A new one for each try, as the provider may fail any of them."""
        headers, route = self._headers("open"), f"{url}/api/g/open/evaluations"

        def is_done():
            text = str(uuid.uuid4())
            comparisons = [{"state": text, "questions": QUESTIONS}]
            body = {"id": text, "model": "m", "comparisons": comparisons}

            def status():
                return self._http.get(f"{route}/{text}", headers=headers).json().get("status")

            accepted = self._status("POST", route, json=body, headers=headers) == 202
            return accepted and comes_true(lambda: status() == "done", 20)

        return comes_true(is_done)

    def hold_calls(self):
        """Returns once the provider has them all, and is keeping back its answers."""
        ids, pool = [str(uuid.uuid4()) for _ in range(CALLS_IN_FLIGHT)], ThreadPoolExecutor(64)
        self._provider.held.update(ids)
        replies = {
            key: pool.submit(self.call, self._urls[number % len(self._urls)], "open", key)
            for number, key in enumerate(ids)
        }
        pool.shutdown(wait=False)
        wait_until(lambda: all(self._provider.requests[key] or replies[key].done() for key in ids))
        return HeldCalls(
            self._provider, {key: replies[key] for key in ids if self._provider.requests[key]}
        )

    def call_and_leave(self, url):
        """Only while nothing can be sent. On bare sockets, which work on a frozen server too."""
        with ExitStack() as connections:
            for _ in range(LEAVING_CLIENTS):
                self.abandoned.append(correlation_id := str(uuid.uuid4()))
                body = json.dumps(_body(correlation_id))
                client = socket.create_connection(("127.0.0.1", urlsplit(url).port), 10)
                connections.enter_context(client).sendall(
                    f"POST {CHAT} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n"
                    f"Authorization: Bearer {self._keys['open']}\r\n"
                    f"X-Costledger-Correlation-Id: {correlation_id}\r\n\r\n{body}".encode()
                )
            time.sleep(1)

    def _headers(self, guild_id):
        return {"Authorization": f"Bearer {self._keys[guild_id]}"}

    def _status(self, method, url, **request):
        try:
            return self._http.request(method, url, **request).status_code
        except httpx.TransportError:
            return "no reply"


class HeldCalls:
    def __init__(self, provider, replies):
        self._provider, self._replies = provider, replies
        self.ids = list(replies)

    def release(self):
        self._provider.held.clear()

    def statuses(self):
        return dict(Counter(reply.result() for reply in self._replies.values()))


def _body(correlation_id):
    return {"model": "m", "state": correlation_id, "max_tokens": 20, "user": PROBE}
