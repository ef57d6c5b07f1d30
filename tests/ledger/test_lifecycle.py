import pytest

from attempts.ledger import verification
from attempts.limits.models import QuotaDay
from tests.support.cast import RATE_P, Api, attempts, call, failing_commits, new_id, set_rate


@pytest.fixture(autouse=True)
def totals_agree_afterwards(guild):
    yield
    assert verification.verify("tea") == []


def quota_used():
    return sum(day.calls for day in QuotaDay.objects.of("tea"))


def test_an_attempt_from_reservation_to_cost(bot):
    set_rate(perMillion="0.042")
    reserved = bot.reserve(purpose="moderation", ruleIds=["a", "b"], mode="strict")
    assert (reserved["outcome"], reserved["pricingRevision"], reserved["costMicros"]) == (
        "reserved",
        1,
        None,
    )
    assert bot.batch("dispatch", {"id": reserved["id"]})[0]["won"] is True
    set_rate(perMillion="9")
    ended = bot.finalize(reserved, 300)
    assert (ended["outcome"], ended["costMicros"], ended["ruleIds"]) == (
        "success",
        "13",
        ["a", "b"],
    )
    assert ended["completedAt"] >= ended["startedAt"] == reserved["startedAt"]


def test_a_replayed_reservation_takes_nothing_and_other_content_conflicts(bot):
    item = {"id": new_id(), "model": "m"}
    first, again, other = bot.batch("reserve", item, item, item | {"model": "n"})
    assert first == again == bot.batch("reserve", item)[0]
    assert (other["id"], other["refused"], quota_used()) == (item["id"], "attempt_conflict", 1)


def test_only_the_first_claim_wins(bot):
    attempt = bot.reserve()
    claims = [{"id": attempt["id"], "claim": claim} for claim in ("mine", "mine", "theirs", None)]
    assert [result["won"] for result in bot.batch("dispatch", *claims)] == [
        True,
        True,
        False,
        False,
    ]
    bot.finalize(attempt)
    assert bot.batch("dispatch", claims[0])[0]["won"] is False


def test_the_first_result_stands(bot):
    attempt = bot.dispatched()
    assert bot.finalize(attempt, None, outcome="uncertain") == bot.finalize(attempt, 500)
    assert attempts()[0].input_tokens is None


def test_an_attempt_never_sent_can_only_be_cancelled(bot, admin):
    attempt = bot.reserve()
    assert bot.finalize(attempt)["refused"] == "attempt_not_dispatched"
    assert bot.finalize(attempt, None, outcome="failure", error="cancelled")["outcome"] == "failure"
    assert (admin.summary()["dispatched"], admin.summary()["failures"]) == (0, 1)


def test_a_key_reaches_only_its_own_attempts(bot, admin):
    attempt = bot.dispatched()
    other = Api.with_new_key("tea", "client", name="other")
    assert other.finalize(attempt)["refused"] == "attempt_not_found"
    assert other.reserve(id=attempt["id"])["refused"] == "attempt_conflict"
    assert admin.finalize(attempt)["outcome"] == "success"


@pytest.mark.parametrize("count", [-1, 1.5, True, "5", 2**53, []])
def test_an_invalid_item_is_refused_alone(bot, count):
    bad = call(usage={"inputTokens": count})
    before, refused, junk, after = bot.record(call(), bad, 7, call())
    assert (refused["id"], refused["refused"]) == (bad["id"], "invalid_request")
    assert refused["detail"].startswith("usage.inputTokens")
    assert (junk["id"], before["outcome"], after["outcome"]) == (None, "success", "success")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b'{"items": [], "more": 1}',
        {"items": [{}] * 1001},
        b'{"items":' + b"[" * 99_999,
    ],
)
def test_a_malformed_batch_is_a_400(bot, body):
    assert bot.send("POST", "/attempts/record", body).status_code == 400


@pytest.mark.parametrize("after_commit", [False, True], ids=["rolled back", "acknowledgement lost"])
def test_a_failed_commit_is_retried_and_counts_once(bot, after_commit):
    with failing_commits(3, after_commit=after_commit) as failures:
        assert bot.reserve()["outcome"] == "reserved"
    assert (len(failures), len(attempts()), quota_used()) == (3, 1, 1)


def test_after_three_retries_it_gives_up_and_the_id_is_still_free(bot):
    body = {"items": [{"id": new_id(), "model": "m"}]}
    with failing_commits() as failures:
        response = bot.send("POST", "/attempts/reserve", body)
    assert (response.status_code, response.json()["error"]) == (503, "usage_accounting_unavailable")
    assert (len(failures), attempts()) == (4, [])
    bot.ok("POST", "/attempts/reserve", body)
    assert (len(attempts()), quota_used()) == (1, 1)


def test_retries_are_grouped_and_their_usage_counts(bot, admin):
    set_rate(**RATE_P)
    same = {"correlationId": new_id()}
    bot.record(
        call(None, outcome="failure", **same),
        call(100, outcome="failure", retry=1, **same),
        call(100, retry=2, **same),
    )
    bot.record(call())
    bucket = admin.summary(f"correlationId={same['correlationId']}")
    assert (bucket["attempts"], bucket["unknownUsage"], bucket["costMicros"]) == (3, 1, "600")
    assert bucket["estimateStatus"] == "Partial estimate"


def test_a_fallback_chain_is_priced_model_by_model(bot, admin):
    set_rate(model="first", **RATE_P)
    set_rate(model="second", perMillion="1")
    bot.record(call(1000, model="first", outcome="failure"), call(1000, model="second"))
    buckets = admin.get("/analytics/breakdown?group=model")["buckets"]
    assert [(b["key"], b["costMicros"]) for b in buckets] == [("first", "3000"), ("second", "1000")]
    assert admin.summary()["costMicros"] == "4000"


def test_output_is_free_at_a_jev_provider_only(bot, provider):
    set_rate()
    usage = {"inputTokens": 10, "outputTokens": 5}
    recorded = bot.record(call(usage=usage, provider="jev"), call(usage=usage, provider="openai"))
    assert [attempt["covered"] for attempt in recorded] == [True, False]


def test_the_largest_count_at_the_largest_price_sums_exactly(bot, admin):
    count, price = 2**53 - 1, "999999999.999999"
    set_rate(perMillion=price, outputPerMillion=price)
    for _ in range(3):
        bot.record(
            *(call(usage={"inputTokens": count, "outputTokens": count}) for _ in range(1000))
        )
    each = (2 * count * (10**15 - 1) + 500_000) // 10**6
    bucket = admin.summary()
    assert (bucket["costMicros"], bucket["inputTokens"]) == (str(3000 * each), str(3000 * count))
    assert admin.get("/analytics/attempts?limit=1")["items"][0]["costMicros"] == str(each)


def test_any_128_bits_are_an_id(bot):
    odd = "330c36f3-73b6-fa00-6be9-7f76d00d723e"  # MariaDB's own UUID type refuses it.
    assert bot.record(call(id=odd, correlationId=odd))[0]["outcome"] == "success"
