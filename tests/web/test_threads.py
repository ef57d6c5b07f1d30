import asyncio
import csv
import io
import json
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import httpx
import pytest
from django.db import OperationalError, connection

from costledger import asgi
from costledger.http import threads
from costledger.http.shares import Busy
from costledger.http.threads import FairThreads, Lane, Work
from guilds.changes import locked
from reports.usage import listing
from tests.support.cast import attempts, call, wait_for


def running():
    return dict(asgi._site._threads._running)


def waiting():
    return sum(map(len, list(asgi._site._threads._waiting.values())))


def threads_given(*lanes):
    """To each of these lanes in turn, when it asks for twenty."""

    async def ask():
        pool, done, jobs = FairThreads(), threading.Event(), []
        for lane in lanes:
            jobs += [asyncio.create_task(pool.run(lane, done.wait)) for _ in range(20)]
        await asyncio.sleep(0)
        given = [pool._running[lane] for lane in lanes]
        done.set()
        await asyncio.gather(*jobs)
        assert not pool._running and not pool._waiting
        return given

    return asyncio.run(ask())


@pytest.mark.parametrize(
    ("work", "given"),
    [(Work.WRITE, [6, 3, 1, 1]), (Work.READ, [2, 2, 2, 2]), (Work.HEAVY, [1, 1, 0, 0])],
)
def test_each_guild_leaves_threads_for_the_next(work, given):
    assert threads_given(*(Lane(guild_id, work) for guild_id in "abcd")) == given


def test_guilds_take_turns():
    async def ask():
        pool, order = FairThreads(), []
        lanes = [Lane(guild_id, Work.HEAVY) for guild_id in "aaaabbc"]
        await asyncio.gather(*(pool.run(lane, order.append, lane.owner) for lane in lanes))
        return "".join(order)

    with patch.object(threads, "MAX_HEAVY", 1):
        assert asyncio.run(ask()) == "aabcaba"


def test_threads_switch_sooner_only_while_django_runs():
    during = asyncio.run(FairThreads().run(Lane("a", Work.READ), sys.getswitchinterval))
    assert (during, sys.getswitchinterval()) == pytest.approx((0.0005, 0.005), rel=0.01)


def test_a_request_whose_turn_never_comes_is_refused_and_never_run():
    async def ask():
        pool, lane, done, ran = FairThreads(), Lane("a", Work.HEAVY), threading.Event(), []
        first = asyncio.create_task(pool.run(lane, done.wait))
        await asyncio.sleep(0)
        with pytest.raises(Busy):
            await pool.run(lane, ran.append, "refused")
        done.set()
        await first
        await pool.run(lane, ran.append, "next")
        return ran

    with patch.object(threads, "MAX_WAIT_SECONDS", 0.05):
        assert asyncio.run(ask()) == ["next"]


def test_a_locked_guilds_writes_leave_threads_for_everything_else(server, admin, neighbour):
    def status(api, method, path, body=None):
        url = f"{server}/api/g/{api.guild_id}{path}"
        return httpx.request(method, url, json=body, headers=api.headers, timeout=60).status_code

    with ThreadPoolExecutor(20) as pool, locked("tea"):
        writes = [pool.submit(status, admin, "PUT", "/limits", {}) for _ in range(20)]
        wait_for(lambda: (running(), waiting()) == ({Lane("tea", Work.WRITE): 6}, 14))
        assert [status(api, "GET", "/analytics/summary") for api in (admin, neighbour)] == [200] * 2
        if connection.vendor != "sqlite":
            assert status(neighbour, "PUT", "/limits", {}) == 200
    assert Counter(write.result() for write in writes) == {200: 20}


def test_usage_is_recorded_although_its_client_left_while_it_waited(begin, admin):
    with locked("tea"):
        for _ in range(6):
            begin("/api/g/tea/limits", 2, admin.headers, "PUT").socket.sendall(b"{}")
        wait_for(lambda: running() == {Lane("tea", Work.WRITE): 6})
        body = json.dumps({"items": [call(7)]}).encode()
        report = begin("/api/g/tea/attempts/record", len(body), admin.headers)
        report.socket.sendall(body)
        wait_for(waiting)
        report.socket.close()
    wait_for(lambda: not asgi._site._requests.in_use)
    assert [attempt.input_tokens for attempt in attempts()] == [7]


@contextmanager
def pieces_of_two(before_each=lambda number: None):
    page, made = listing.page, []

    def counted(*arguments):
        made.append(1)
        before_each(len(made))
        return page(*arguments)

    with patch.object(listing, "PIECE_ROWS", 2), patch.object(listing, "page", counted):
        yield made


def test_a_download_holds_every_attempt_once(server, bot, login):
    recorded = bot.record(*(call() for _ in range(7)))
    with pieces_of_two() as made:
        text = httpx.get(f"{server}/g/tea/attempts.csv", headers=login).content.decode("utf-8-sig")
    ids = [row["id"] for row in csv.DictReader(io.StringIO(text))]
    assert (sorted(ids), len(made)) == (sorted(each["id"] for each in recorded), 4)


def test_downloads_share_one_thread_and_stop_when_their_clients_leave(server, begin, bot, login):
    bot.record(*(call() for _ in range(400)))
    go_on = threading.Event()
    with pieces_of_two(lambda number: go_on.wait(30)) as made:
        downloads = [begin("/g/tea/attempts.csv", 0, login, "GET") for _ in range(12)]
        wait_for(lambda: (running(), waiting()) == ({Lane("tea", Work.HEAVY): 1}, 11))
        assert httpx.get(f"{server}/g/tea/keys", headers=login).status_code == 200
        for download in downloads:
            download.socket.close()
        go_on.set()
        wait_for(lambda: not asgi._site._requests.in_use)
    assert len(made) < 200  # Of the 2,400 that twelve whole downloads have.


def test_a_download_that_fails_does_not_pass_for_whole(server, bot, login):
    def fail_later(number):
        if number == 2:
            raise OperationalError

    bot.record(*(call() for _ in range(7)))
    with pieces_of_two(fail_later), pytest.raises(httpx.TransportError):
        httpx.get(f"{server}/g/tea/attempts.csv", headers=login)
