"""Releasing every ended hold at once."""

import json
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
import time_machine

from attempts.ledger import holds
from attempts.ledger.models import Attempt
from guilds.models import HOUSE, AuditRecord
from tests.limits.conftest import DIME
from tests.support.cast import Api, attempts, browser_of, command, make_user, set_rate


@pytest.fixture(autouse=True)
def traveller(admin):
    admin.put("/limits", currency="USD", monthlyBudget="100")
    with time_machine.travel(datetime(2030, 1, 15, tzinfo=UTC)) as traveller:
        yield traveller


def lose(api):
    return api.finalize(api.dispatched(**DIME), None, outcome="uncertain")


def still_held(guild_id="tea"):
    return [str(attempt.uuid) for attempt in attempts(guild_id) if attempt.hold_micros]


def test_ended_and_overdue_holds_go_and_running_and_awaited_ones_stay(bot, admin, traveller):
    bot.dispatched(**DIME), bot.reserve(**DIME)
    awaited = bot.dispatched(**DIME)
    Attempt.objects.of("tea").filter(uuid=awaited["id"]).update(details={})
    traveller.shift(timedelta(minutes=11))
    for _ in range(3):
        lose(bot)
    running, outcomes = bot.dispatched(**DIME), [attempt.outcome for attempt in attempts()]
    with patch.object(holds, "RELEASE_BATCH_HOLDS", 2):
        answers = [admin.ok("POST", "/holds/release") for _ in range(2)]
    assert answers == [
        {"released": 5, "holdMicros": {"USD": "500000"}, "leftToOperator": 0},
        {"released": 0, "holdMicros": {}, "leftToOperator": 0},
    ]
    assert still_held() == [awaited["id"], running["id"]]
    assert [attempt.outcome for attempt in attempts()] == outcomes
    assert AuditRecord.objects.of("tea").filter(action="hold.released").count() == 5


def test_the_button_releases_more_than_the_page_lists(bot):
    for _ in range(holds.LISTED_HOLDS + 2):
        lose(bot)
    browser = browser_of(make_user("alice", "admin"))
    assert "12 ended calls have no known cost, so 1.20 USD" in browser.get("/g/tea/limits").text
    page = browser.post("/g/tea/limits", {"release_all": ""}, follow=True).text
    assert ("12 holds are released" in page, "Stuck holds" in page) == (True, False)


def test_only_the_operator_releases_what_the_operator_pays_for(bot, admin):
    set_rate(HOUSE, outputPerMillion="1")
    command("limits", "--house", "--set", '{"currency": "USD", "dailyBudget": "9"}')
    fleet = Api.service("tea")
    other = Api("42", fleet.key)
    other.put("", name="Other")
    lose(bot), lose(other)
    operators = lose(fleet)
    answer = admin.ok("POST", "/holds/release")
    assert (answer["released"], answer["leftToOperator"]) == (1, 1)
    own = lose(bot)
    assert still_held() == [operators["id"], own["id"]]
    assert holds.stuck_holds(HOUSE).micros == {"USD": 200_000}
    assert json.loads(command("limits", "--house", "--release-holds"))["released"] == 2
    assert (still_held(), still_held("42")) == ([own["id"]], [])
