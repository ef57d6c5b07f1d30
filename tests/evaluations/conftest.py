import shutil
from unittest.mock import patch

import httpx
import pytest

from attempts.dispatch import retries
from costledger.runtime import caches
from tests.support.cast import new_id, wait_for
from tests.support.processes import free_port, start_redis
from tests.support.sdks import QUESTIONS


@pytest.fixture(autouse=True)
def short_backoff():
    with patch.object(retries, "FIRST_DELAY_SECONDS", 0.01):
        yield


@pytest.fixture
def redis_server(spawn, settings):
    """A Redis of this test's own, which this process and its children then use."""
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    process = start_redis(spawn, free_port())
    spawn.env["REDIS_URL"] = settings.REDIS_URL = process.url
    on_disk = settings.CACHES
    settings.CACHES = caches.configuration(process.url, settings.REDIS_TIMEOUTS, settings.DATA_DIR)
    yield process
    settings.CACHES = on_disk  # Later fixtures clear the cache, and this Redis may be gone.


@pytest.fixture
def redis_url(redis_server):
    return redis_server.url


def comparison(state="Claim your prize", **fields):
    return {"state": state, "questions": QUESTIONS, "ruleIds": ["scam"]} | fields


def evaluation(*comparisons, **fields):
    return {"id": new_id(), "model": "m", "comparisons": comparisons or [comparison()]} | fields


def submit_to(server, bot, body):
    url = f"{server.url}/api/g/{bot.guild_id}/evaluations"
    httpx.post(url, json=body, headers=bot.headers, timeout=30).raise_for_status()
    return f"/evaluations/{body['id']}"


def ended(bot, path):
    wait_for(lambda: bot.get(path)["status"] in ("done", "failed"))
    return bot.get(path)
