"""Usage that reached us is kept, whatever the database does."""

import errno
import json
import os
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import httpx
import pytest

from attempts.calls import journal, local_journal
from attempts.ledger import transaction, verification
from attempts.ledger.steps import Finalize
from attempts.ledger.transaction import LedgerTransaction
from attempts.ledger.writer import writer
from attempts.values.completion import Completion
from attempts.values.rows import Caller
from costledger.runtime import pauses
from pricing.usage import Usage
from tests.support import provider as act
from tests.support.cast import attempts, ends_an_attempt, failing_commits, set_rate, wait_for
from tests.support.outages import lock_held, needs_a_server
from tests.support.processes import CELERY, database_url, free_port
from tests.support.relay import Relay
from tests.support.sdks import MESSAGES, Sdks

USAGE = {"prompt_tokens": 1234, "completion_tokens": 56}
DISK_FULL = OSError(errno.ENOSPC, "No space left on device")


def endings():
    return [(each.outcome, each.input_tokens, each.output_tokens) for each in attempts()]


def held_answer(gate):
    async def behave(asked):
        asked.usage = USAGE
        await gate(asked)

    return behave


def test_calls_in_flight_outlast_a_short_outage(sdks, provider):
    provider.script(*[held_answer(gate := act.Gate())] * 40)
    with ThreadPoolExecutor(40) as pool:
        replies = [pool.submit(sdks.post) for _ in range(40)]
        wait_for(lambda: len(provider.seen) == 40)
        with failing_commits(), patch.object(journal, "RESULT_WAIT_SECONDS", 60):
            gate.open()
            wait_for(lambda: len(local_journal.waiting()) == 40)
    assert [reply.result().status_code for reply in replies] == [200] * 40
    wait_for(lambda: not local_journal.waiting())
    assert endings() == [("success", 1234, 56)] * 40
    assert verification.verify("tea") == []


def test_after_a_long_outage_the_result_is_still_committed(sdks, provider):
    provider.script(act.with_usage(USAGE))
    with failing_commits(when=ends_an_attempt):
        assert sdks.post().status_code == 424
        assert endings() == [("dispatching", None, None)]
    wait_for(lambda: not local_journal.waiting())
    assert endings() == [("success", 1234, 56)]


def test_a_result_survives_its_process(spawn, provider, bot, tmp_path):
    spawn.env["COSTLEDGER_DATA_DIR"] = str(data := spawn.copy_of_data_folder())
    server = spawn.serve()
    provider.script(held_answer(gate := act.Gate()))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(Sdks(server.url, bot.key).post)
        assert gate.reached.wait(30)
        with lock_held("tea"):
            gate.open()
            wait_for(lambda: list(data.glob("journal/tea.*.json")))
            spawn.kill(server)
    assert endings() == [("dispatching", None, None)]
    spawn.serve()
    wait_for(lambda: not list(data.glob("journal/*")))
    assert endings() == [("success", 1234, 56)]


def test_with_no_journal_either_the_log_has_the_counts(sdks, provider, caplog):
    provider.script(act.with_usage(USAGE))
    with failing_commits(when=ends_an_attempt), patch("os.fsync", side_effect=DISK_FULL):
        reply = sdks.post()
    [logged] = [record for record in caplog.records if record.message == "usage_not_saved"]
    assert (reply.status_code, logged.attempt) == (424, reply.headers["x-costledger-attempt-id"])
    assert logged.result["usage"]["inputTokens"] == 1234
    wait_for(lambda: endings() == [("success", 1234, 56)])


def test_a_result_is_synced_once_the_folder_has_room_again(sdks, provider):
    provider.script(act.with_usage(USAGE))
    with failing_commits(when=ends_an_attempt):
        with patch("os.fsync", side_effect=DISK_FULL):
            assert sdks.post().status_code == 424
        wait_for(local_journal.waiting)
    wait_for(lambda: not local_journal.waiting())
    assert endings() == [("success", 1234, 56)]


def test_a_committed_result_does_not_wait_for_a_stalled_folder(sdks):
    stalled, thawed = threading.Event(), threading.Event()

    def stall(*_):
        stalled.set()
        thawed.wait(60)

    with ThreadPoolExecutor(1) as pool, patch.object(local_journal, "write_durably", stall):
        try:
            with (
                failing_commits(when=ends_an_attempt),
                patch.object(journal, "RESULT_WAIT_SECONDS", 60),
            ):
                reply = pool.submit(sdks.post)
                assert stalled.wait(30)
            assert reply.result(10).status_code == 200
        finally:
            thawed.set()


def test_a_file_that_could_not_be_opened_is_tried_again(sdks, provider, caplog):
    provider.script(act.with_usage(USAGE))
    read_bytes, refused = Path.read_bytes, []

    def run_out_of_files_twice(path):
        if path.parent.name == "journal" and len(refused) < 2:
            refused.append(path)
            raise OSError(errno.EMFILE, "Too many open files")
        return read_bytes(path)

    with patch.object(Path, "read_bytes", run_out_of_files_twice):
        with failing_commits(when=ends_an_attempt):
            assert sdks.post().status_code == 424
        wait_for(lambda: not local_journal.waiting())
    assert caplog.text.count("cannot be read") == 1


def test_a_result_that_comes_after_another_ending_is_logged(sdks, provider, caplog):
    provider.script(act.reply({}, 500))
    sdks.post()
    [attempt] = attempts()
    late = Completion("success", usage=Usage(input_tokens=1234))
    step = Finalize(Caller("tea", attempt.key), attempt.uuid, late, by_dispatcher=True)
    local_journal.keep(step, is_committed=lambda: False).result()
    wait_for(lambda: not local_journal.waiting())
    [logged] = [record for record in caplog.records if record.message == "usage_not_saved"]
    assert (logged.attempt, logged.result["usage"]["inputTokens"]) == (str(attempt.uuid), 1234)


def test_a_damaged_file_does_not_stop_the_journal(sdks, provider, settings, caplog):
    (settings.DATA_DIR / "journal").mkdir(exist_ok=True)
    (damaged := settings.DATA_DIR / "journal/tea.damaged.json").write_text("{")
    with failing_commits(when=ends_an_attempt):
        assert sdks.post().status_code == 424
    wait_for(lambda: local_journal.waiting() == [damaged])
    assert caplog.text.count("tea.damaged.json cannot be read") == 1


def test_a_refused_call_that_was_stored_after_all_ends_as_never_sent(sdks, provider, admin):
    set_rate(outputPerMillion="1")
    admin.put("/limits", currency="USD", dailyBudget="1")
    with failing_commits(4, after_commit=True):
        assert sdks.post().status_code == 503
    wait_for(lambda: not attempts()[0].is_pending)
    assert [(each.error, each.claim, each.hold_micros) for each in attempts()] == [
        ("not_sent", "", 0)
    ]
    assert (provider.seen, verification.verify("tea")) == ([], [])


def test_a_call_whose_client_left_while_it_waited_is_never_sent(sdks, provider, admin):
    set_rate(outputPerMillion="1")
    admin.put("/limits", currency="USD", dailyBudget="1")
    with lock_held("tea"):
        with pytest.raises(httpx.ReadTimeout):
            httpx.post(
                f"{sdks.url}/v1/chat/completions",
                json={"model": "m", "messages": MESSAGES},
                headers={"Authorization": f"Bearer {sdks.key}"},
                timeout=1,
            )
        time.sleep(0.3)
    wait_for(lambda: endings() == [("failure", None, None)])
    [attempt] = admin.get("/analytics/attempts")["items"]
    assert (attempt["error"], attempt["holdMicros"], provider.seen) == ("client_left", "0", [])
    assert (admin.summary()["dispatched"], verification.verify("tea")) == (0, [])


def test_calls_whose_clients_left_a_frozen_server_are_never_sent(spawn, provider, bot):
    server, body = spawn.serve(), json.dumps({"model": "m", "messages": MESSAGES})
    request = (
        f"POST /v1/chat/completions HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n"
        f"Authorization: Bearer {bot.key}\r\n\r\n{body}"
    )
    assert Sdks(server.url, bot.key).post().status_code == 200
    os.killpg(server.pid, signal.SIGSTOP)
    for _ in range(100):
        with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as client:
            client.sendall(request.encode())
    time.sleep(pauses.PAUSE_SECONDS + 0.5)
    os.killpg(server.pid, signal.SIGCONT)
    thawed_at = time.monotonic()
    assert Sdks(server.url, bot.key).post().status_code == 200
    assert time.monotonic() - thawed_at >= pauses.CATCH_UP_SECONDS
    wait_for(lambda: not any(each.is_pending for each in attempts()))
    assert len(provider.seen) == 2


def test_a_call_that_waited_too_long_is_refused_and_not_sent_later(sdks, provider):
    with lock_held("tea"), patch.object(transaction, "WAIT_SECONDS", 0.2):
        assert sdks.post().status_code == 503
    assert sdks.post().status_code == 200
    assert (len(attempts()), len(provider.seen)) == (1, 1)


def test_a_dead_writer_is_replaced_and_its_work_is_done(sdks, caplog):
    save, deaths = LedgerTransaction.save, [SystemExit()]

    def die_once(ledger):
        if deaths:
            raise deaths.pop()
        save(ledger)

    with patch.object(LedgerTransaction, "save", die_once):
        assert sdks.post().status_code == 200
    assert "writer died" in caplog.text
    assert [thread.name for thread in threading.enumerate()].count("ledger-writer") == 1


def test_the_server_is_not_ready_while_commits_fail(sdks):
    with failing_commits():
        assert sdks.post().status_code == 503
        assert httpx.get(f"{sdks.url}/readyz").status_code == 503
    assert sdks.post().status_code == httpx.get(f"{sdks.url}/readyz").status_code == 200
    assert not writer.is_failing


@needs_a_server
def test_a_worker_waits_for_its_database_before_it_checks_it(database, spawn):
    url = urlsplit(database_url())
    nowhere = url._replace(netloc=f"nobody@127.0.0.1:{free_port()}").geturl()
    worker = spawn.start(*CELERY, "worker", DATABASE_URL=nowhere)
    wait_for(lambda: worker.log.read_text().count("Waiting for the database") >= 2)
    assert "ready" not in worker.log.read_text()


@needs_a_server
def test_silent_connections_are_refused_and_replaced(spawn, provider, bot):
    with Relay(database_url()) as relay:
        sdks = Sdks(spawn.serve(DATABASE_URL=relay.url).url, bot.key)
        assert sdks.post().status_code == 200
        relay.silence(new_ones_too=True)
        with ThreadPoolExecutor(2) as pool:
            ready = pool.submit(httpx.get, f"{sdks.url}/readyz", timeout=30)
            assert sdks.post().status_code == ready.result().status_code == 503
        relay.silence()
        wait_for(lambda: sdks.post().is_success, seconds=60)
    assert [each.outcome for each in attempts()] == ["success"] * len(provider.seen)
