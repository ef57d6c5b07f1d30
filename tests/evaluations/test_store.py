import os
import time
from pathlib import Path
from unittest.mock import patch

import pytest
import redis
from django.conf import settings
from django.core.cache import cache

from attempts.evaluations import store
from attempts.evaluations.models import Evaluation
from attempts.evaluations.worker import run_due_evaluations
from costledger import keyring
from costledger.runtime import caches
from tests.evaluations.conftest import evaluation

# The first release's entries, as they are once decrypted.
FORMAT_1_PAYLOAD = (
    b'{"id":"ID","model":"m","comparisons":[{"state":"Claim your prize","questions":{"scam":'
    b'{"type":"noul","instructions":"Is this a scam?"}},"ruleIds":["scam"],"verify":true,'
    b'"assets":null,"analysisKind":null}],"provider":"jev","purpose":"moderation","mode":null,'
    b'"task":null,"role":null,"scanId":null,"analysisKind":null}'
)
FORMAT_1_ANSWERS = (
    b'{"results":[{"index":0,"verification":false,"reused":false,"ruleIds":["scam"],'
    b'"answers":{"scam":{"type":"noul","noul":0.125}}}],"retry":0}'
)


@pytest.fixture(params=["folder", "redis"])
def write_in_format_1(request, database):
    client = request.param == "redis" and redis.Redis.from_url(request.getfixturevalue("redis_url"))

    def write(name, content):
        token = keyring.cipher().encrypt(content)
        if client:
            client.set(f"costledger:evaluation:{name}", token, px=3_600_000)
        else:
            (path := keyring.data_folder("evaluations") / name).write_bytes(token)
            os.utime(path, (0, time.time() + 3600))

    return write


def queued_row(bot):
    """An evaluation's row, with nothing in the store."""
    with patch("attempts.evaluations.queue.wake_a_worker"):
        queued = bot.ok("POST", "/evaluations", evaluation())
    row = Evaluation.objects.of("tea").get(uuid=queued["id"])
    store.delete(row.stored_names)
    return row


def test_work_queued_in_format_1_goes_on_from_where_it_was(write_in_format_1, bot, provider):
    row = queued_row(bot)
    payload = FORMAT_1_PAYLOAD.replace(b'"ID"', f'"{row.uuid}"'.encode())
    write_in_format_1(f"{row.seed.hex}.payload", payload)
    write_in_format_1(f"{row.seed.hex}.answers", FORMAT_1_ANSWERS)
    store.sweep()
    run_due_evaluations()
    result = bot.get(f"/evaluations/{row.uuid}")
    assert (result["status"], [each["verification"] for each in result["comparisons"]]) == (
        "done",
        [False, True],
    )
    assert [asked.payload["state"] for asked in provider.seen] == ["Claim your prize"]
    assert store.get([row.payload_name]) == {}


def test_answers_in_format_1_can_be_read(write_in_format_1, bot, provider):
    row = queued_row(bot)
    Evaluation.objects.of("tea").update(status="done", due_at=None, finished_at=row.created_at)
    write_in_format_1(f"{row.seed.hex}.answers", FORMAT_1_ANSWERS)
    result = bot.get(f"/evaluations/{row.uuid}")
    assert (result["status"], result["comparisons"][0]["answers"]) == (
        "done",
        {"scam": {"type": "noul", "noul": 0.125}},
    )


def test_the_folder_syncs_each_write_lists_nothing_and_drops_nothing(database):
    contents = {f"{number}.payload": b"%d" % number for number in range(400)}  # Django keeps 300.
    with (
        patch("os.fsync") as fsync,
        patch("os.scandir", side_effect=AssertionError),
        patch.object(Path, "iterdir", side_effect=AssertionError),
    ):
        store.put(contents, 60)
    cache.clear()
    store.sweep()
    assert (store.get(contents), fsync.call_count) == (contents, 2 * 400)  # Each file and its name.


def test_redis_holds_a_bare_token_that_expires(redis_url):
    client = redis.Redis.from_url(redis_url)
    store.put({"a.answers": b"text"}, 3599.5)
    assert keyring.cipher().decrypt(client.get("costledger:evaluation:a.answers")) == b"text"
    assert 0 < client.ttl("costledger:evaluation:a.answers") <= 3600


def test_a_redis_password_may_contain_a_comma(redis_url, request):
    redis.Redis.from_url(redis_url).config_set("requirepass", "a,b;c")
    url = redis_url.replace("//", "//:a,b;c@")
    configured = caches.configuration(url, settings.REDIS_TIMEOUTS, settings.DATA_DIR)
    request.getfixturevalue("settings").CACHES = configured
    store.put({"a.answers": b"text"}, 60)
    cache.set("flag", 1)
    assert (store.get(["a.answers"]), cache.get("flag")) == ({"a.answers": b"text"}, 1)
