import logging
from datetime import timedelta
from unittest.mock import patch

import pytest
import time_machine
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from attempts import retention
from attempts.alerts.delivery import raise_event
from attempts.evaluations.models import Evaluation
from attempts.hosting.models import GpuInterval
from attempts.ledger import verification
from attempts.ledger.models import LegacyDay, Total
from attempts.ledger.steps import Record
from attempts.ledger.transaction import commit
from attempts.limits.models import Event, Meter, QuotaDay, Scan
from costledger import clock
from costledger.db import transactions
from costledger.errors import Invalid
from guilds.directory import create_guild
from guilds.models import Guild, Invitation
from guilds.tenancy import TenantModel
from pricing.models import Rate
from tests.evaluations.conftest import evaluation
from tests.ledger.test_races import BOT, DONE, race, reserve
from tests.support.cast import Api, attempts, call, command, make_user, set_rate


def days_ago(days):
    return time_machine.travel(clock.now() - timedelta(days=days))


def ages(table, field="day"):
    values = table.objects.of("tea").values_list(field, flat=True)
    return sorted({(clock.today() - (v if field == "day" else v.date())).days for v in values})


def test_the_boundaries_at_90_100_and_400_days(bot, admin):
    set_rate()
    for age in (89, 90, 99, 100, 399, 400):
        with days_ago(age):
            bot.record(call())
            raise_event("tea", str(age), "Event")
            if age > 100:
                LegacyDay(guild_id="tea", day=clock.today(), calls=0, input_tokens=0).save()
    assert "usage_attempts\t3" in command("cleanup")
    assert command("cleanup") == ""
    assert admin.summary("range=90d")["attempts"] == 1
    assert (
        sorted((clock.today() - entry.day).days for entry in attempts())
        == ages(Total)
        == [89, 90, 99]
    )
    assert ages(QuotaDay) == ages(Event, "at") == [89, 90, 99, 100, 399]
    assert (ages(LegacyDay), Rate.objects.of("tea").count(), verification.verify("tea")) == (
        [399],
        1,
        [],
    )


@pytest.mark.parametrize("cleaned", [False, True])
def test_a_late_finalization_of_an_expired_attempt_credits_nothing(bot, cleaned):
    with days_ago(100):
        attempt = bot.dispatched()
    if cleaned:
        retention.clean_up()
    assert bot.finalize(attempt)["refused"] == "attempt_not_found"
    assert QuotaDay.objects.of("tea").get().input_tokens == 0


def test_two_cleaners_under_live_traffic(bot, admin, caplog):
    set_rate()
    for age in (5, 101, 102, 103):
        with days_ago(age):
            bot.record(*(call() for _ in range(1000)))
    past = f"/analytics/daily?range=custom&start={clock.window_start()}&end={clock.today()}"
    before = admin.get(past)

    def write():
        for _ in range(50):
            commit([Record(caller=BOT, item=reserve().item, completion=DONE)])

    with patch.object(transactions, "DELETE_BATCH_ROWS", 50), caplog.at_level(logging.WARNING):
        race(lambda job: job(), [retention.clean_up, write, retention.clean_up, write])
    assert (caplog.records, admin.get(past), len(attempts())) == ([], before, 1100)
    assert verification.verify("tea") == []


def test_an_idle_cleanup_asks_the_same_however_many_guilds_there_are(bot):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert retention.clean_up() == {}
        return len(captured)

    bot.record(call())
    few = queries()
    Guild.objects.bulk_create(Guild(id=f"g{number}", name="Idle") for number in range(300))
    assert queries() == few < 30


def test_old_rows_are_found_behind_open_and_newer_ones(bot, admin, provider):
    admin.put("/keys/bot/limits", perMinute=100)
    for age in (401, 2, 0):
        with days_ago(age):
            ended, _ = (
                admin.ok("POST", "/scans", {"label": "Scan", "ceiling": 5})["id"] for _ in range(2)
            )
            bot.finalize(bot.dispatched(scanId=ended))
            admin.put(f"/scans/{ended}", state="cancelled")
            bot.ok("POST", "/evaluations", evaluation())
            now = clock.now()
            Invitation(guild_id="tea", digest=str(age), expires_at=now + clock.DAY).save()
            for end in (None, now):
                fields = {"started_at": now, "ended_at": end, "per_hour_micros": 1, "gpus": 1}
                GpuInterval(guild_id="tea", **fields).save()
    meters = Meter.objects.of("tea")
    minutes = meters.filter(period__contains="T")
    assert minutes.count() == 3
    retention.clean_up()
    assert ages(Evaluation, "created_at") == [0, 2]
    kept = [table.objects.of("tea").count() for table in (Scan, GpuInterval, Invitation)]
    assert (kept, meters.filter(period="ever").count()) == ([5, 5, 1], 2)
    assert [meter.period[:10] for meter in minutes] == [str(clock.today())]
    assert not meters.filter(period__lt=str(retention.first_kept_day(200))).exists()


def emptied_ages():
    days = Total.objects.of("tea").filter(attempts=0).values_list("day", flat=True)
    return sorted({(clock.today() - day).days for day in days})


def test_emptied_totals_of_past_days_go(bot, admin):
    set_rate()
    for age in (50, 1, 0):
        with days_ago(age):
            bot.finalize(bot.dispatched())
            bot.finalize(bot.dispatched(), 0)
    before = admin.summary("range=90d")
    assert emptied_ages() == [0, 1, 50]
    assert retention.clean_up().keys() == {"usage_totals"}
    assert (emptied_ages(), ages(Total), verification.verify("tea")) == ([0], [0, 1, 50], [])
    assert admin.summary("range=90d") == before


def test_emptied_totals_go_safely_while_late_results_fill_and_empty_them(bot, admin, caplog):
    set_rate()
    with days_ago(1):
        reserved = [bot.reserve(model="m", task=f"t{number % 3}") for number in range(45)]
    unfinished = [True]

    def finish():
        try:
            for attempt in reserved:
                bot.batch("dispatch", {"id": attempt["id"]})
                bot.finalize(attempt)
        finally:
            unfinished.clear()

    def clean():
        while unfinished:
            retention.clean_up()

    with caplog.at_level(logging.WARNING):
        race(lambda job: job(), [finish, clean, clean])
    retention.clean_up()
    assert (caplog.records, emptied_ages(), verification.verify("tea")) == ([], [], [])
    assert admin.summary("range=90d")["inputTokens"] == "4500"


def test_deleting_a_guild_removes_all_of_its_data_and_no_one_elses(bot, admin, provider, settings):
    create_guild("other", "Other", "test")
    Api.with_new_key("other", "client").record(call())
    set_rate()
    make_user("alice", "admin")
    admin.put("/limits", dailyAttempts=1)
    bot.record(*(call() for _ in range(600)))
    bot.ok("POST", "/evaluations", evaluation())
    command("guild", "delete", "tea")
    tables = [model for model in apps.get_models() if issubclass(model, TenantModel)]
    assert [table for table in tables if table.objects.of("tea").exists()] == []
    assert list((settings.DATA_DIR / "evaluations").iterdir()) == []
    assert (command("guild", "list"), len(attempts("other"))) == ("other\tOther\tactive\n", 1)
    assert bot.send("GET", "/scans").status_code == 401


class TestImportLegacy:
    @pytest.fixture
    def load(self, guild, tmp_path):
        def load(content):
            (tmp_path / "legacy.csv").write_text(content.replace("TODAY", str(clock.today())))
            return command("import_legacy", tmp_path / "legacy.csv")

        return load

    def test_it_replaces_a_day_and_moves_the_quota_by_the_difference(self, load, bot, admin):
        bot.record(call(5))
        for calls in (10, 10, 3):
            load(f"guild_id,day,calls,input_tokens\ntea,TODAY,{calls},700\n")
        admin.put("/limits", dailyAttempts=5)
        assert [bot.reserve().get("refused") for _ in range(2)] == [None, "quota_exceeded"]
        report = admin.get("/analytics/summary?model=m")
        assert (report["legacy"], report["partial"]) == ({"calls": 3, "inputTokens": "700"}, True)
        assert (report["buckets"][0]["attempts"], report["buckets"][0]["inputTokens"]) == (2, "5")
        assert verification.verify("tea") == []

    @pytest.mark.parametrize(
        "content",
        [
            "guild_id,day,calls,input_tokens\ntea,2026-03-31,1200,3456789\n",
            "Old totals\n\nGuild ID;Day;Calls;Input Tokens;Note\ntea;31.03.2026;1.200;3.456.789;x\n;;;;\n",
            '\ufeffinput_tokens,calls,day,guild_id\r\n"3,456,789","1,200",3/31/2026,tea\r\n',
            "guild_id\tday\tcalls\tinput_tokens\n tea \t2026-03-31 00:00:00\t1200.0\t3 456 789\n",
        ],
    )
    def test_files_as_people_save_them(self, load, content):
        load(content)
        assert [(str(d.day), d.calls, d.input_tokens) for d in LegacyDay.objects.of("tea")] == [
            ("2026-03-31", 1200, 3456789)
        ]

    @pytest.mark.parametrize(
        ("row", "cause"),
        [
            ("cake,2026-01-02,1,1", "no guild 'cake'"),
            ("1.1E+18,2026-01-02,1,1", "format the column as text"),
            ("tea,2026-01-02,-1,1", "not a whole number"),
            ("tea,2026-01-02,1,1.23E+11", "rounded by a spreadsheet"),
            ("tea,2026-01-02,,1", "calls is empty"),
            ("tea,2999-01-02,1,1", "future"),
            ("tea,4602,1,1", "not a date"),
            ("tea,2026-01-01,2,2", "other totals"),
        ],
    )
    def test_one_bad_row_imports_nothing(self, load, row, cause):
        with pytest.raises(Invalid, match=f"line 3: .*{cause}"):
            load(f"guild_id,day,calls,input_tokens\ntea,2026-01-01,1,1\n{row}\n")
        assert not QuotaDay.objects.of("tea").exists()
