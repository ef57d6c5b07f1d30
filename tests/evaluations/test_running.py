"""The worker's task, called in this process."""

import time
import uuid
from datetime import timedelta
from unittest.mock import patch

import pytest
import time_machine
from django.conf import settings

from attempts.evaluations import leases, queue, slots, store, worker
from attempts.evaluations.models import Evaluation
from attempts.evaluations.worker import run_due_evaluations
from costledger import clock
from guilds import keys
from guilds.models import Credential
from tests.evaluations.conftest import comparison, evaluation
from tests.support import provider as act
from tests.support.cast import Api, attempts, ends_an_attempt, failing_commits, set_rate

pytestmark = pytest.mark.usefixtures("provider")


def submit(bot, *comparisons, **fields):
    return (
        f"/evaluations/{bot.ok('POST', '/evaluations', evaluation(*comparisons, **fields))['id']}"
    )


def evaluate(bot, *comparisons, **fields):
    path = submit(bot, *comparisons, **fields)
    run_due_evaluations()
    return bot.get(path)


def later(**delta):
    return time_machine.travel(clock.now() + timedelta(**delta))


def stored_kinds():
    return sorted(path.suffix for path in (settings.DATA_DIR / "evaluations").iterdir())


def test_reuse_verification_and_empty_comparisons(bot, provider):
    set_rate()
    result = evaluate(
        bot,
        comparison(verify=True),
        comparison(ruleIds=["same text"]),
        comparison("Other", questions={}, verify=True),
        comparison("<a>", assets={"<a>": {"type": "image", "format": "png", "data_base64": "AA"}}),
        purpose="rule_test",
    )
    listed = [
        (c["index"], c["verification"], c["reused"], list(c["answers"]))
        for c in result["comparisons"]
    ]
    assert listed == [
        (0, False, False, ["scam"]),
        (0, True, False, ["scam"]),
        (1, False, True, ["scam"]),
        (2, False, False, []),
        (3, False, False, ["scam"]),
    ]
    made = result["attempts"]
    assert [(a["verification"], a["analysisKind"]) for a in made] == [
        (False, "text"),
        (True, "text"),
        (False, "image"),
    ]
    assert {(a["correlationId"], a["purpose"]) for a in made} == {(result["id"], "rule_test")}
    assert all(a["costMicros"] == str(a["inputTokens"]) for a in made)
    assert (result["status"], provider.seen[2].request.headers["typesafe-danger-zone-images"]) == (
        "done",
        "true",
    )


def test_submitting_again_is_safe(bot, provider):
    body = evaluation()
    for status in ("queued", "done"):
        responses = [bot.send("POST", "/evaluations", body) for _ in range(2)]
        assert {(each.status_code, each.json()["status"]) for each in responses} == {(202, status)}
        run_due_evaluations()
    assert bot.send("POST", "/evaluations", body | {"model": "n"}).status_code == 409
    assert len(provider.seen) == 1
    assert (
        Api.with_new_key("tea", "client").send("GET", f"/evaluations/{body['id']}").status_code
        == 404
    )


@pytest.mark.parametrize(
    ("behaviour", "error", "tries"),
    [
        (act.reply({}, 401), "authentication_failed", 1),
        (
            act.reply({"detail": {"error_type": "authentication_error"}}, 403),
            "authentication_failed",
            1,
        ),
        (act.reply({"detail": [{"input": "the text"}]}, 422), "http_422", 1),
        (act.reply({}, 402), "out_of_credit", 1),
        (act.reply({"error": {"type": "insufficient_quota"}}, 429), "out_of_credit", 1),
        (act.altered(answers={}), "invalid_answer", 1),
        (act.reply({}, 529), "http_529", 3),
        (act.hang_up, "network_error", 3),
    ],
)
def test_what_is_retried_and_earlier_comparisons_survive(bot, provider, behaviour, error, tries):
    provider.script(None, *[behaviour] * 5)
    result = evaluate(bot, comparison("First"), comparison("Second"), comparison("Third"))
    assert (result["status"], result["error"], len(result["comparisons"])) == ("failed", error, 1)
    assert [attempt["retry"] for attempt in result["attempts"]] == [0, *range(tries)]
    rejected = Credential.objects.of("tea").filter(status="rejected").exists()
    assert rejected == (error == "authentication_failed")


def test_a_long_wait_frees_the_worker(bot, provider):
    provider.script(None, act.reply({}, 429, **{"retry-after": "90"}))
    path = submit(bot, comparison("First"), comparison("Second"))
    for seconds, status, sent in [(0, "queued", 2), (80, "queued", 2), (91, "done", 3)]:
        with later(seconds=seconds):
            run_due_evaluations()
            assert (bot.get(path)["status"], len(provider.seen)) == (status, sent)
    assert [entry.retry for entry in attempts()] == [0, 0, 1]


def test_a_failed_completion_write_ends_it_with_one_request(bot, provider):
    with failing_commits(when=ends_an_attempt):
        result = evaluate(bot)
    assert (result["status"], result["error"]) == ("failed", "usage_accounting_unavailable")
    assert len(provider.seen) == 1


def test_a_worker_that_lost_its_lease_changes_nothing(bot):
    path, lease = submit(bot), uuid.uuid4()
    [row] = leases.take(leases.next_in_turn([])[0], lease)
    with later(minutes=1):
        run_due_evaluations()
        worker._settle(
            {worker._Job(row, lease, {}): worker._Ending("failed", "interrupted")}, lease
        )
    assert (bot.get(path)["status"], len(bot.get(path)["comparisons"])) == ("done", 1)


def test_limits_apply_to_queued_work(bot, admin):
    admin.put("/keys/bot/limits", tasks=["spam"], inFlight=1)
    assert evaluate(bot)["error"] == "task_not_allowed"
    busy = bot.dispatched(task="spam")
    waiting = evaluate(bot, task="spam")
    bot.finalize(busy)
    with later(seconds=3):
        run_due_evaluations()
    assert (waiting["status"], bot.get(f"/evaluations/{waiting['id']}")["status"]) == (
        "queued",
        "done",
    )


def test_a_revoked_keys_queued_work_is_not_sent(bot, admin, provider):
    path = submit(bot)
    keys.revoke_key("tea", "bot", "test")
    time.sleep(0.6)
    run_due_evaluations()
    assert (admin.get(path)["error"], provider.seen) == ("unauthenticated", [])


def test_the_payload_goes_when_done_and_the_answers_after_an_hour(bot):
    path = submit(bot)
    assert stored_kinds() == [".payload"]
    run_due_evaluations()
    store.sweep()
    assert stored_kinds() == [".answers"]
    with later(minutes=62):
        store.sweep()
        result = bot.get(path)
    assert (result["status"], result["comparisons"], len(result["attempts"])) == ("expired", [], 1)
    assert stored_kinds() == []


def test_work_that_cannot_run_ends(bot):
    lost = submit(bot)
    store.delete([Evaluation.objects.of("tea").get().payload_name])
    run_due_evaluations()
    stale = submit(bot)
    with later(hours=25):
        run_due_evaluations()
    assert [bot.get(path)["error"] for path in (lost, stale)] == ["payload_lost", "waited_too_long"]


def test_input_past_a_limit_is_refused(bot):
    deep = "text"
    for _ in range(70):
        deep = [deep]
    for bad, cause in [
        (comparison(deep), "64 levels"),
        (comparison(questions={"q": {"type": "choice"}}), "criteria"),
    ]:
        assert cause in bot.send("POST", "/evaluations", evaluation(bad)).json()["detail"]
    submit(bot)
    with patch.object(queue, "MAX_WAITING_PER_GUILD", 1):
        assert bot.send("POST", "/evaluations", evaluation()).json()["error"] == "queue_full"


@pytest.mark.parametrize("name", ["jev", "openai", "anthropic"])
def test_validating_a_credential(admin, provider, name):
    provider.script(act.reply({}, 500), act.reply({}, 401))
    for status in ("untested", "rejected", "good"):
        attempt = admin.ok("POST", f"/credentials/{name}/test", {"model": "m"})
        assert attempt["purpose"] == "credential_validation"
        assert Credential.objects.of("tea").get(provider__name=name).status == status
    assert len(provider.seen) == 3


class TestScans:
    @pytest.fixture
    def scan(self, admin):
        return admin.ok(
            "POST", "/scans", {"label": "Last year", "ceiling": 2, "cutoff": "2026-01-01"}
        )["id"]

    def test_it_stops_at_its_ceiling_and_has_its_own_cost(self, bot, admin, scan):
        set_rate()
        bot.finalize(bot.dispatched())
        bot.finalize(bot.dispatched(scanId=scan), 7)
        assert [bot.reserve(scanId=scan).get("refused") for _ in range(2)] == [
            None,
            "scan_ceiling_reached",
        ]
        assert (
            bot.get(f"/scans/{scan}")["attempts"],
            admin.summary(f"scanId={scan}")["costMicros"],
        ) == (2, "7")

    def test_it_shares_the_guilds_quota(self, bot, admin, scan):
        admin.put("/limits", dailyAttempts=1)
        bot.reserve(scanId=scan)
        assert bot.reserve()["refused"] == "quota_exceeded"

    def test_it_queues_behind_live_moderation(self, bot, scan):
        submit(bot, scanId=scan), submit(bot)
        with patch.object(slots, "MAX_EVALUATIONS", 1):
            run_due_evaluations()
        assert [str(entry.scan_id) for entry in attempts()] == ["None", scan]

    @pytest.mark.parametrize(("state", "ending"), [("open", None), ("cancelled", "scan_cancelled")])
    def test_paused_work_waits(self, bot, admin, scan, state, ending):
        admin.put(f"/scans/{scan}", state="paused")
        waiting = evaluate(bot, scanId=scan)
        assert (waiting["status"], waiting["attempts"]) == ("queued", [])
        admin.put(f"/scans/{scan}", state=state)
        run_due_evaluations()
        result = bot.get(f"/evaluations/{waiting['id']}")
        assert (result["status"], result["error"]) == ("failed" if ending else "done", ending)

    def test_the_bot_finds_its_place_again(self, bot, admin, scan):
        bot.put(f"/scans/{scan}/progress", reachedAt="2025-06-01")
        [found] = bot.get("/scans")["items"]
        assert (found["cutoff"], found["reachedAt"]) == (
            "2026-01-01T00:00:00.000Z",
            "2025-06-01T00:00:00.000Z",
        )
        bot.put(f"/scans/{scan}/progress", finished=True)
        assert admin.send("PUT", f"/scans/{scan}", {"state": "open"}).status_code == 409
