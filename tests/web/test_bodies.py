import gzip
import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from attempts.intake.gateway.bodies import zstd
from costledger.http import bodies
from tests.support import provider as act
from tests.support.cast import attempts, call, wait_for
from tests.support.sdks import MESSAGES, Sdks
from tests.web.conftest import MIB

RECORD, CHAT = "/api/g/tea/attempts/record", "/v1/chat/completions"


def held_mib():
    return 256 - bodies._memory.free / MIB


@pytest.fixture(autouse=True)
def all_memory_is_given_back():
    yield
    wait_for(lambda: held_mib() == 0)


@pytest.mark.parametrize(
    ("path", "sender", "size", "status"),
    [
        ("/healthz", "nobody", 30 * MIB, 405),
        ("/nowhere", "key", 30 * MIB, 404),
        ("/static/favicon.svg", "nobody", 30 * MIB, 404),
        ("/api/g/tea/analytics/summary", "key", 30 * MIB, 405),
        (RECORD, "nobody", 10, 401),
        (RECORD, "wrong key", 30 * MIB, 401),
        (RECORD, "wrong login", 30 * MIB, 401),
        (RECORD, "key", 32 * MIB + 1, 413),
        (CHAT, "wrong key", 30 * MIB, 401),
        (CHAT, "key", 32 * MIB + 1, 413),
        ("/accounts/login/", "nobody", 16 * 1024 + 1, 401),
        ("/g/tea/rates/import", "key", MIB, 401),
        ("/g/tea/rates/import", "login", 11 * MIB + 1, 413),
        ("/g/tea/reconcile", "login", 32 * MIB + 1, 413),
        ("/g/tea/keys", "login", MIB + 1, 413),
    ],
)
def test_a_refusal_comes_before_the_body(begin, admin, login, path, sender, size, status):
    senders = {
        "nobody": {},
        "key": admin.headers,
        "login": login,
        "wrong key": {"Authorization": "Bearer cl_wrong"},
        "wrong login": {"Cookie": "sessionid=0123456789abcdef"},
    }
    assert begin(path, size, senders[sender]).reply().status == status


def test_the_body_of_a_get_is_not_waited_for(begin):
    assert begin("/accounts/login/", 30 * MIB, method="GET").reply().status == 200


def test_a_strangers_chunked_form_is_cut_short(begin):
    form = begin("/accounts/login/", None)
    form.send_chunk(17 * 1024)
    assert form.reply().status == 413


def test_the_largest_bodies_are_served(server, admin, provider):
    items = json.dumps({"items": [call()]}).encode().ljust(32 * MIB)
    assert httpx.post(server + RECORD, content=items, headers=admin.headers).status_code == 200
    # It is held three times: as it came, decoded, and rewritten to ask for usage.
    text = [{"role": "user", "content": "a" * (32 * MIB - 10_000)}]
    body = gzip.compress(json.dumps({"model": "m", "stream": True, "messages": text}).encode(), 0)
    headers = admin.headers | {"Content-Encoding": "gzip"}
    assert httpx.post(server + CHAT, content=body, headers=headers, timeout=60).status_code == 200
    assert [attempt.outcome for attempt in attempts()] == ["success"] * 2


@pytest.mark.parametrize(
    ("path", "field", "size"), [("rates/import", "file", 10 * MIB), ("reconcile", "bill", 20 * MIB)]
)
def test_the_largest_files_reach_their_pages(server, login, path, field, size):
    url = f"{server}/g/tea/{path}"
    token = httpx.get(url, headers=login).cookies["csrftoken"]
    headers = {"Cookie": f"{login['Cookie']}; csrftoken={token}", "X-CSRFToken": token}
    files = {field: ("file.json", b"{}".ljust(size))}
    action = {"action": "upload" if field == "file" else ""}
    page = httpx.post(
        url, data=action, files=files, headers=headers | {"Origin": server}, timeout=60
    )
    assert (page.status_code, "is larger than" in page.text) == (200, False)


def test_a_guild_gets_half_of_the_memory(server, begin, admin, neighbour):
    for path in (RECORD, RECORD, CHAT, CHAT):
        begin(path, 32 * MIB, admin.headers)
    wait_for(lambda: held_mib() == 128)

    # Naming another guild gives no further share.
    for path in (RECORD, "/api/g/other/attempts/record", "/v1/messages"):
        refused = begin(path, MIB, admin.headers).reply()
        assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
        assert b"no room for more request bodies" in refused.body
    assert json.loads(refused.body)["type"] == "error"
    assert refused.headers["X-Costledger-Error"] == "server_busy"
    assert attempts() == []

    assert Sdks(server, admin.key).post().status_code == 200
    assert Sdks(server, neighbour.key).post(user="a" * MIB).status_code == 200


@pytest.mark.parametrize("path", [RECORD, CHAT])
def test_a_chunked_body_counts_as_it_arrives(begin, admin, provider, path):
    for size in (32, 32, 32, 31):
        begin(RECORD, size * MIB, admin.headers)
    chunked = begin(path, None, admin.headers)
    chunked.send_chunk(MIB)
    wait_for(lambda: held_mib() == 128)
    chunked.send_chunk(1)
    assert chunked.reply().status == 503


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd.compress)],
)
def test_a_decoded_copy_counts_until_the_call_ends(server, bot, provider, encoding, compress):
    decoded = json.dumps({"model": "m", "messages": MESSAGES}).encode().ljust(3 * MIB)
    body, headers = compress(decoded), bot.headers | {"Content-Encoding": encoding}
    provider.script(gate := act.Gate())
    with ThreadPoolExecutor() as threads:
        sent = threads.submit(httpx.post, server + CHAT, content=body, headers=headers, timeout=60)
        assert gate.reached.wait(30)
        held = held_mib()
        gate.open()
    assert (held, sent.result().status_code) == (3 + len(body) / MIB, 200)


@pytest.mark.parametrize("path", [RECORD, CHAT, "/accounts/login/"])
def test_a_stalled_body_times_out(begin, admin, provider, settings, path):
    settings.BODY_TIMEOUT_SECONDS = 0.1
    reply = begin(path, 1000, admin.headers).reply()
    assert (reply.status, b"stopped arriving" in reply.body, attempts()) == (408, True, [])
