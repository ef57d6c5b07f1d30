import json
from datetime import timedelta

import pytest

from attempts.hosting.verification import verify_requests
from attempts.ledger import verification
from costledger import clock
from costledger.errors import NotFound
from guilds import directory
from guilds.models import HOUSE, AuditRecord
from guilds.tenancy import ImmutableError
from pricing.models import Withdrawal
from tests.hosting.conftest import by, serve
from tests.hosting.test_receipts import leaves_of
from tests.support.cast import Api, browser_of, call, command, make_user, set_rate

PRICING = "/analytics/pricing"
LATER = "2999-01-01"


def cost(api, **fields):
    """Of 1,000 input tokens, in millionths."""
    [attempt] = api.record(call(1000, **fields))
    return attempt["costMicros"] and int(attempt["costMicros"])


def post(admin, action, **fields):
    return admin.ok("POST", f"{PRICING}/{action}", {"model": "m"} | fields)


def story(history):
    return [(i["rate"]["revision"], i["status"], i["rate"]["perMillion"]) for i in history["items"]]


def put(admin, revision, query="", **fields):
    edit = {"model": "m", "revision": revision, "currency": "USD", "perMillion": "1"} | fields
    return admin.send("PUT", PRICING + query, edit)


@pytest.fixture
def wait(time_machine):
    return lambda **delta: time_machine.move_to(clock.now() + timedelta(**delta))


def test_withdrawing_brings_back_the_revision_before(admin):
    set_rate(perMillion="2")
    set_rate(perMillion="25", effectiveAt="2021-01-01")
    assert cost(admin) == 25_000
    for _ in range(2):
        history = post(admin, "withdraw", revision=2)
        assert story(history) == [(2, "withdrawn", "25"), (1, "in_force", "2")]
    assert (history["revision"], history["items"][0]["withdrawnBy"]) == (1, "key admin")
    assert admin.get(f"{PRICING}/history?model=m") == history
    assert cost(admin) == 2000
    assert (admin.summary()["costMicros"], verification.verify("tea")) == ("27000", [])


def test_the_next_edit_names_the_revision_that_is_listed(admin):
    set_rate()
    set_rate(perMillion="2")
    post(admin, "withdraw", revision=2)
    assert [item["revision"] for item in admin.get(PRICING)["items"]] == [1]
    assert put(admin, 2).status_code == 409
    assert put(admin, 1).json()["items"][0]["revision"] == 3
    post(admin, "retire")
    assert admin.get(PRICING)["items"] == []
    assert put(admin, 0, perMillion="4").json()["items"][0]["revision"] == 4
    assert cost(admin) == 4000


def test_cancelling_a_corrected_schedule_does_not_bring_the_mistake_back(admin):
    for price, start in (("2", "2020-01-01"), ("30", LATER), ("3", LATER)):
        set_rate(perMillion=price, effectiveAt=start)
    assert [status for _, status, _ in story(post(admin, "withdraw", revision=3))] == [
        *("withdrawn", "withdrawn", "in_force")
    ]


def test_a_scheduled_revision_moves(admin, wait):
    set_rate(perMillion="2")
    set_rate(perMillion="3", effectiveAt=LATER, note="Announced")
    soon = (clock.today() + 2 * clock.DAY).isoformat()
    for _ in range(2):
        history = post(admin, "move", revision=2, effectiveAt=soon)
        assert story(history) == [
            (2, "withdrawn", "3"),
            (3, "scheduled", "3"),
            (1, "in_force", "2"),
        ]
    assert history["items"][1]["rate"]["note"] == "Announced"
    elsewhere = {"model": "m", "revision": 2, "effectiveAt": "2021-01-01"}
    assert admin.send("POST", f"{PRICING}/move", elsewhere).json()["error"] == "revision_withdrawn"
    assert cost(admin) == 2000
    wait(days=2)
    assert cost(admin) == 3000


def test_a_guild_goes_back_to_the_operators_rate_and_its_past_stays(admin, tmp_path):
    set_rate(HOUSE, perMillion="7")
    set_rate(perMillion="1")
    set_rate(perMillion="2", effectiveAt=LATER)
    assert story(post(admin, "retire")) == [(2, "withdrawn", "2"), (1, "retired", "1")]
    assert (cost(admin), admin.get(PRICING)["items"][0]["house"]) == (7000, True)
    past = call(1000, startedAt=clock.format_time(clock.now() - clock.DAY))
    (tmp_path / "past").write_text(json.dumps({"attempt": past}), "utf-16")
    command("backfill", "tea", tmp_path / "past")
    assert admin.summary("range=7d")["costMicros"] == "8000"


def test_the_operators_withdrawal_reaches_a_guild_at_once(admin):
    set_rate(HOUSE, perMillion="7")
    assert cost(admin) == 7000
    command("rates", "retire", "--house", "m")
    assert cost(admin) is None


@pytest.mark.parametrize("action", ["withdraw", "retire"])
def test_a_call_in_flight_ends_at_the_rates_of_its_start(admin, wait, action):
    set_rate(perMillion="1")
    set_rate(model="other", perMillion="5")
    first, second = admin.dispatched(), admin.dispatched()
    wait(seconds=1)
    for model in ("m", "other"):
        post(admin, action, model=model, **({"revision": 1} if action == "withdraw" else {}))
    assert admin.finalize(first, 1000)["costMicros"] == "1000"
    assert admin.finalize(second, 1000, servedModel="other")["costMicros"] == "5000"
    assert (cost(admin, servedModel="other"), verification.verify("tea")) == (None, [])


def test_a_withdrawn_rate_gives_no_retrospective_estimate(admin):
    cost(admin)
    set_rate()
    assert len(admin.get("/analytics/summary")["retrospective"]) == 1
    post(admin, "withdraw", revision=1)
    assert admin.get("/analytics/summary")["retrospective"] == []


def test_a_backdated_put_says_what_hides_it_or_replaces_that(admin):
    set_rate(perMillion="25", effectiveAt="2021-01-01")
    answer = put(admin, 1, perMillion="2.5", effectiveAt="2020-01-01").json()
    assert (answer["inForceInstead"]["revision"], cost(admin)) == (1, 25_000)
    answer = put(admin, 2, "?later=replace", perMillion="2.5", effectiveAt="2020-01-01").json()
    assert (list(answer), cost(admin)) == (["items"], 2500)


def test_names_that_could_never_match_are_refused(admin):
    cost(admin, provider="openai")
    assert "calls name it openai" in put(admin, 0, provider="OpenAI").json()["detail"]
    assert put(admin, 0, currency="UDS").json()["error"] == "unknown_currency"
    assert put(admin, 0, currency="chf").status_code == 200


def test_a_retired_model_makes_room_for_another(admin):
    for number in range(100):
        set_rate(model=f"m{number}")
    post(admin, "retire", model="m0")
    assert put(admin, 0).status_code == 200
    assert put(admin, 0, model="m0").json()["error"] == "too_many_models"


def test_a_guild_can_withdraw_only_its_own(admin):
    directory.create_guild("other", "Other", "test")
    set_rate(HOUSE)
    set_rate("other")
    for action, more in (("withdraw", {"revision": 1}), ("retire", {})):
        response = admin.send("POST", f"{PRICING}/{action}", {"model": "m"} | more)
        assert response.json()["error"] == "rate_not_found"
    assert cost(Api.with_new_key("other", "admin")) == 1000


def test_the_audit_log_gives_the_prices(admin):
    set_rate(perMillion="2", outputPerMillion="10")
    set_rate(perMillion="30", effectiveAt=LATER)
    post(admin, "withdraw", revision=2)
    revised, withdrawn = AuditRecord.objects.of("tea").order_by("-pk")[:2][::-1]
    assert revised.details == {
        "model": "m",
        "provider": "",
        "revision": 2,
        "prices": "USD per million: input 30",
        "from": "2999-01-01T00:00:00.000Z",
        "was": "USD per million: input 2, output 10",
    }
    assert (withdrawn.action, withdrawn.details["prices"]) == (
        "rate.withdrawn",
        revised.details["prices"],
    )
    assert "input 2, output 10" in browser_of(make_user("alice", "admin")).get("/g/tea/audit").text


def test_the_command_and_dry_runs(admin):
    set_rate(perMillion="2", provider="p")
    set_rate(perMillion="30", provider="p", effectiveAt=LATER)

    def statuses(action, *more):
        lines = command("rates", action, "tea", "m", "--provider", "p", *more).splitlines()
        return [line.split("\t")[1] for line in lines]

    assert statuses("retire", "--dry-run") == ["withdrawn", "retired"]
    assert story(post(admin, "withdraw?dryRun=true", provider="p", revision=1))[1][1] == "withdrawn"
    assert statuses("history") == ["scheduled", "in_force"]
    assert statuses("move", "--revision", 2, "--to", "2021-01-01") == [
        "withdrawn",
        "in_force",
        "replaced",
    ]
    assert statuses("withdraw", "--revision", 3) == ["withdrawn", "withdrawn", "in_force"]
    with pytest.raises(NotFound, match="It has rates for: p"):
        command("rates", "history", "tea", "m")
    with pytest.raises(NotFound, match="no revision 9"):
        statuses("withdraw", "--revision", 9)


def test_a_withdrawal_is_a_record_that_goes_only_with_its_guild(admin):
    set_rate()
    post(admin, "retire")
    with pytest.raises(ImmutableError):
        Withdrawal.objects.of("tea").delete()
    command("guild", "delete", "tea")
    assert not Withdrawal.across_guilds.exists()


def test_receipts_stay_true(admin, bot, wait):
    set_rate(model="teacher", perMillion="1", outputPerMillion="3")
    set_rate(model="student", perMillion="0.06", outputPerMillion="0.24")
    admin.put("/cost/settings", teacherModel="teacher", currency="USD")
    days = []
    for _ in range(2):  # The first day is sealed before the withdrawal, and the second after it.
        days.append(clock.today())
        serve(bot, "student", by("student"))
        wait(days=2)
        if len(days) == 1:
            command("receipt", "seal")
            sealed = bot.get(f"/receipts/{days[0]}")
    for model in ("teacher", "student"):
        post(admin, "withdraw", model=model, revision=1)
    command("receipt", "seal")
    assert bot.get(f"/receipts/{days[0]}") == sealed
    figures = [
        [
            {k: v for k, v in leaf.items() if k.endswith("Micros")}
            for leaf in leaves_of(bot, day)["items"]
        ]
        for day in days
    ]
    assert figures[0] == figures[1] and "84" in map(str, figures[0][0].values())
    assert verification.verify("tea") == verify_requests("tea") == []
