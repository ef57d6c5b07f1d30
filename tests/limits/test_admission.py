from datetime import UTC, datetime, timedelta

import openai
import pytest
import time_machine

from attempts.ledger.holds import stuck_holds
from attempts.limits import status
from attempts.limits.caps import Limits
from attempts.limits.editing import change_limits, get_limits
from attempts.limits.refusals import recent_refusals
from attempts.limits.scopes import Ceiling
from costledger import clock
from costledger.errors import Forbidden
from costledger.wire import Changes
from guilds.access import Principal
from guilds.models import AuditRecord
from tests.limits.conftest import DIME
from tests.support.cast import Api, attempts, browser_of, call, command, line, make_user, set_rate


def refusals(api, times, **fields):
    return [api.reserve(**DIME, **fields).get("refused") for _ in range(times)]


def refused_today():
    return sum(row.today for row in recent_refusals("tea"))


def spent_and_held():
    [gauge] = status.gauges("tea")
    return gauge.spent, gauge.held


def test_no_limit_is_on_until_it_is_set(bot, admin):
    assert set(admin.get("/limits").values()) == {None}
    assert bot.reserve()["holdMicros"] == "0"


def test_a_put_changes_only_what_it_names(admin):
    admin.put("/limits", dailyAttempts=5, currency="usd", dailyBudget="1.50")
    limits = admin.put("/limits", dailyAttempts=None)
    assert (limits["dailyAttempts"], limits["dailyBudget"], limits["currency"]) == (
        None,
        "1.50",
        "USD",
    )
    for bad, cause in [
        ({"currency": None}, "needs a currency"),
        ({"inFlight": 1}, "cannot be set"),
        ({"dailyBudget": 1}, "dailyBudget"),
    ]:
        assert cause in admin.send("PUT", "/limits", bad).json()["detail"]


@pytest.mark.parametrize("path", ["/limits", "/keys/limits", "/keys/bot/limits"])
@pytest.mark.parametrize("budget", ["dailyBudget", "monthlyBudget"])
def test_a_budget_counts_what_was_spent_before_it_was_set(bot, admin, path, budget):
    bot.record(call(750_000))
    admin.put(path, currency="USD", **{budget: "1"})
    assert refusals(bot, 2) == [None, None]
    detail = bot.reserve(**DIME)["detail"]
    assert (
        "is 1.00 USD: 0.75 USD spent, 0.20 USD held, and this call may cost 0.10 USD. It resets at"
        in detail
    )
    assert refused_today() == 1


def test_a_keys_limit_wins_over_the_defaults(bot, admin):
    admin.put("/keys/limits", dailyAttempts=1, training=True)
    admin.put("/keys/bot/limits", dailyAttempts=2)
    assert refusals(bot, 3) == [None, None, "quota_exceeded"]
    assert refusals(Api.with_new_key("tea", "client"), 2) == [None, "quota_exceeded"]
    assert all(entry.training for entry in attempts())


@pytest.mark.parametrize(
    ("ending", "after"),
    [
        ({"tokens": 30}, (30, 0)),
        ({"tokens": 30, "outcome": "failure"}, (30, 0)),
        ({"tokens": None, "outcome": "failure"}, (0, 0)),
        ({"tokens": None, "outcome": "uncertain", "error": "connect_failed"}, (0, 0)),
        ({"tokens": None, "outcome": "uncertain"}, (0, 100_000)),
        ({"tokens": None}, (0, 100_000)),
        ({"usage": {"inputTokens": 30}, "outcome": "uncertain"}, (30, 99_970)),
    ],
)
def test_what_becomes_of_a_hold(bot, admin, ending, after):
    admin.put("/limits", currency="USD", dailyBudget="1")
    attempt = bot.dispatched(**DIME)
    assert spent_and_held() == (0, 100_000)
    for _ in range(2):
        bot.finalize(attempt, **ending)
        assert spent_and_held() == after


def test_an_admin_releases_a_leaked_hold_once(bot, admin):
    admin.put("/limits", currency="USD", dailyBudget="0.1")
    with time_machine.travel(datetime(2030, 1, 1, 12, tzinfo=UTC)) as traveller:
        attempt, browser = bot.dispatched(**DIME), browser_of(make_user("alice", "admin"))
        assert (refusals(bot, 1), stuck_holds("tea").number) == (["budget_exceeded"], 0)
        traveller.shift(timedelta(minutes=11))
        page = browser.get("/g/tea/limits").text
        assert all(text in page for text in ("0.00 spent", "0.10 held", "Stuck holds"))
        browser.post("/g/tea/limits", {"release": attempt["id"]})
        assert admin.ok("POST", f"/attempts/{attempt['id']}/release")["outcome"] == "dispatching"
        bot.finalize(attempt, 5)
        assert spent_and_held() == (5, 0)
    assert AuditRecord.objects.of("tea").filter(action="hold.released").count() == 1


def test_a_budget_admits_only_what_it_can_price(bot, admin):
    set_rate(model="euro", currency="EUR", outputPerMillion="1")
    set_rate(model="input-only")
    admin.put("/limits", currency="USD", dailyBudget="100")
    for model in ("euro", "input-only", "unpriced"):
        assert bot.reserve(model=model)["refused"] == "rate_not_configured"
    assert bot.reserve()["holdMicros"] == str(200_000 + 2 * 32_000)


@pytest.mark.parametrize(
    ("lines", "suits_other_calls"),
    [
        ([line("requests", "0.001")], True),
        ([line("webSearches", "0.01")], True),
        ([line("outputTokens", "15")], False),
        ([line("outputTokens", "15"), line("inputTokens", "3", serviceTier="batch")], False),
    ],
)
def test_a_call_that_is_billed_by_tokens_needs_an_input_price(
    bot, admin, sdks, lines, suits_other_calls
):
    set_rate(perMillion=None, lines=lines)
    admin.put("/limits", currency="USD", dailyBudget="100")
    refusal = sdks.post()
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (403, "rate_not_configured")
    assert bot.reserve(maxInputTokens=1000)["refused"] == "rate_not_configured"
    assert ("refused" not in bot.reserve()) == suits_other_calls


def test_periods_roll_over_with_no_job(bot, admin):
    admin.put("/limits", currency="USD", dailyBudget="0.1", monthlyBudget="0.2", dailyAttempts=1)
    with time_machine.travel(
        datetime(2030, 1, 30, 23, 59, 59, 999_000, UTC), tick=False
    ) as traveller:
        bot.finalize(bot.dispatched(**DIME), 100_000)
        assert refusals(bot, 1) == ["quota_exceeded"]
        traveller.shift(timedelta(milliseconds=1))
        january = bot.dispatched(**DIME)
        traveller.shift(timedelta(days=1))
        bot.finalize(january, 100_000)
        assert [gauge.spent for gauge in status.gauges("tea")] == [0, 0, 0]
        assert refusals(bot, 1) == [None]


@pytest.mark.parametrize("limit", [{"dailyAttempts": 0}, {"currency": "USD", "dailyBudget": "0"}])
def test_student_only_admits_the_students_models_past_the_limit(bot, admin, limit):
    set_rate(model="dear", outputPerMillion="75")
    admin.put("/limits", mode="student_only", studentModels=["m"], **limit)
    admitted = {
        (role, model)
        for role in ("student", "shadow", "teacher", None)
        for model in ("m", "dear")
        if "refused" not in bot.reserve(role=role, model=model)
    }
    assert admitted == {("student", "m"), ("shadow", "m")}
    admin.put("/limits", mode="block")
    assert "refused" in bot.reserve(role="student")


def test_a_guilds_students_do_not_pass_the_operators_ceiling(admin):
    admin.put("/limits", mode="student_only", studentModels=["m"])
    ceiling = '{"dailyAttempts": 0, "mode": "student_only", "studentModels": ["small"]}'
    command("limits", "--house", "--ceiling", "--set", ceiling)
    fleet = Api.service("tea")
    assert fleet.reserve(role="student")["refused"] == "quota_exceeded"
    assert fleet.reserve(role="student", model="small")["outcome"] == "reserved"


def test_attempts_a_minute_and_in_flight(bot, admin):
    admin.put("/keys/bot/limits", perMinute=3, inFlight=1)
    with time_machine.travel(clock.now().replace(second=0), tick=False) as traveller:
        first = bot.dispatched()
        assert refusals(bot, 1) == ["too_many_in_flight"]
        bot.finalize(first)
        bot.record(call())
        assert refusals(bot, 2) == [None, "rate_limited"]
        traveller.shift(timedelta(minutes=1))
        assert refusals(bot, 1) == ["too_many_in_flight"]
        traveller.shift(timedelta(minutes=9))
        assert refusals(bot, 1) == [None]


def test_no_limit_refuses_a_call_already_made(bot, admin):
    admin.put("/limits", dailyAttempts=1, currency="USD", dailyBudget="0")
    assert [attempt["outcome"] for attempt in bot.record(call(), call())] == ["success"] * 2


def test_the_gateway_tells_sdks_not_to_retry_a_spent_budget(sdks, admin, provider):
    admin.put("/limits", currency="USD", monthlyBudget="0.01")
    with time_machine.travel(datetime(2030, 1, 31, 12, tzinfo=UTC), tick=False):
        sdks.chat(max_tokens=100, n=2)
        with pytest.raises(openai.RateLimitError, match="monthly budget") as raised:
            sdks.chat(max_tokens=10_000)
        assert refused_today() == 1
    headers = raised.value.response.headers
    assert (headers["x-should-retry"], headers["retry-after"]) == ("false", "43200")
    assert (len(provider.seen), attempts()[0].max_output_tokens) == (1, 200)


def test_only_an_operator_sets_the_ceiling_whatever_the_way_in(guild):
    changes, ceiling = Changes.of(Limits, daily_attempts=5), Ceiling("tea")
    with pytest.raises(Forbidden, match="Only an operator"):
        change_limits(Principal(guild, "admin", "someone"), ceiling, changes)
    assert get_limits(ceiling) == Limits()
    assert change_limits(Principal.operator("tea", "test"), ceiling, changes).daily_attempts == 5
