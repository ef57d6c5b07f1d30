import json

import pytest

from attempts.ledger.models import Attempt, LegacyDay, Total
from attempts.limits.models import Event, Meter, QuotaDay
from costledger import clock
from costledger.errors import Invalid
from tests.support.cast import attempts, call, command, set_rate


def days_ago(days):
    return clock.format_time(clock.midnight(clock.today() - days * clock.DAY))


@pytest.fixture
def backfill(guild, tmp_path):
    def run(*items):
        lines = [item if isinstance(item, str) else json.dumps({"attempt": item}) for item in items]
        (tmp_path / "calls.jsonl").write_text("\ufeff" + "\r\n".join(lines) + "\n\n")
        return command("backfill", "tea", tmp_path / "calls.jsonl")

    return run


def test_backfill_prices_by_each_start_and_can_be_repeated(backfill, admin):
    set_rate(perMillion="1")
    set_rate(perMillion="2", effectiveAt=days_ago(5))
    admin.put("/limits", dailyAttempts=1)
    items = [call(startedAt=days_ago(days)) for days in (89, 5, 0, 0)]
    assert backfill(*items) == backfill(*items) == "4 lines recorded, 0 refused\n"
    assert [entry.cost_micros for entry in attempts()] == [100, 200, 200, 200]
    report = admin.get("/analytics/summary?range=90d")
    assert (report["trackingStart"], report["partial"]) == (days_ago(89), False)
    assert not Event.objects.of("tea").exists()
    assert command("verify").startswith("ok")


def test_backfill_names_bad_lines_and_keeps_the_good(backfill):
    LegacyDay(guild_id="tea", day=clock.today() - 3 * clock.DAY, calls=1, input_tokens=1).save()
    good = call(startedAt=days_ago(1))
    with pytest.raises(Invalid) as refusal:
        backfill(
            good,
            *(call(startedAt=days_ago(d)) for d in (-1, 90, 3)),
            "{",
            good | {"startedAt": days_ago(2)},
        )
    for line, cause in zip(
        refusal.value.detail.splitlines(),
        ["future", "window", "legacy", "truncated", "already used"],
        strict=True,
    ):
        assert line.startswith("line ") and cause in line
    assert len(attempts()) == 1


@pytest.mark.parametrize(
    ("table", "change", "fault"),
    [
        (Attempt, {"cost_micros": 1}, "its cost is 1, not 100"),
        (Total, {"input_tokens": 1}, "the total for m"),
        (QuotaDay, {"calls": 5}, "the quota is off by 4"),
        (Meter, {"held_micros": 5}, "the meter of guild"),
    ],
)
def test_verify_finds_tampering(bot, spawn, table, change, fault):
    set_rate()
    bot.record(call())
    table.objects.of("tea").update(**change)
    result = spawn.run("verify", "tea")
    assert (result.returncode, fault in result.stdout) == (1, True)
