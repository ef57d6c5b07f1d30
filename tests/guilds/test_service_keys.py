import sys

import pytest

from attempts.ledger import verification
from costledger.errors import Forbidden
from guilds import directory, keys, providers
from guilds.models import HOUSE, AuditRecord
from tests.support.cast import Api, attempts, call, command, connect_providers, set_rate
from tests.support.processes import ROOT
from tests.support.sdks import Sdks


@pytest.fixture
def fleet(guild, sandbox):
    connect_providers(HOUSE, sandbox)
    return Api.service("tea")


def test_the_example_in_the_docs(fleet, server, spawn):
    set_rate(HOUSE, model="jev-latest")
    script = ROOT / "docs/examples/many_guilds.py"
    bot = spawn.start(
        sys.executable, script, "1", "2", COSTLEDGER_URL=server, COSTLEDGER_SERVICE_KEY=fleet.key
    )
    assert bot.wait() == 0
    lines = [f"{guild} {attempts(guild)[0].cost_micros} millionths of USD" for guild in "12"]
    assert bot.log.read_text().splitlines() == lines


def test_registering_is_repeatable_and_can_deactivate(fleet):
    new = Api("42", fleet.key)
    assert (
        new.put("", name="New")
        == new.put("", name="New")
        == {"id": "42", "name": "New", "active": True}
    )
    assert AuditRecord.objects.of("42").count() == 1
    attempt = new.dispatched()
    new.put("", name="New", active=False)
    assert (new.reserve()["refused"], new.finalize(attempt)["outcome"]) == (
        "guild_inactive",
        "success",
    )
    assert Api(HOUSE, fleet.key).send("PUT", "", {"name": "Mine"}).status_code == 400


def test_whoever_pays_sets_the_price(fleet, server, sandbox):
    set_rate(HOUSE, perMillion="5")
    set_rate("tea", perMillion="0")
    sdks, guild = Sdks(server, fleet.key), {"X-Costledger-Guild": "tea"}
    assert sdks.post().headers["x-costledger-error"] == "guild_required"
    sdks.post(headers=guild | {"OpenAI-Project": "another"})
    providers.set_credential("tea", "openai", "the-guilds-own", "test")
    sdks.post("/p/openai/v1/chat/completions", guild)
    assert [(e.operator_paid, e.house_rate, e.key) for e in attempts()] == [
        (True, True, "service:fleet"),
        (False, False, "service:fleet"),
    ]
    shared, own = (asked.request.headers for asked in sandbox.seen)
    assert ("openai-project" in shared, own["authorization"]) == (False, "Bearer the-guilds-own")


def test_a_guilds_own_key_cannot_use_the_shared_credential(fleet, bot, server):
    assert Sdks(server, bot.key).post().headers["x-costledger-error"] == "credential_not_configured"


@pytest.mark.parametrize("scope", [("--house",), ("--house", "--ceiling"), ("tea", "--ceiling")])
def test_the_operators_limits_count_only_what_the_operator_pays(fleet, bot, scope):
    command("limits", *scope, "--set", '{"dailyAttempts": 1}')
    bot.record(call(), call())
    assert [fleet.reserve().get("refused") for _ in range(2)] == [None, "quota_exceeded"]
    assert bot.reserve()["outcome"] == "reserved"


def test_a_service_keys_limits_count_in_each_guild_apart(fleet):
    command("limits", "--house", "--key", "fleet", "--set", '{"dailyAttempts": 1}')
    other = Api("42", fleet.key)
    other.put("", name="Other")
    assert [api.reserve().get("refused") for api in (fleet, other, other)] == [
        None,
        None,
        "quota_exceeded",
    ]


def test_a_guild_cannot_undo_what_the_operator_paid(fleet, admin):
    attempt = fleet.dispatched()
    assert admin.finalize(attempt, 0)["refused"] == "attempt_not_found"
    assert admin.send("POST", f"/attempts/{attempt['id']}/release").status_code == 403
    with pytest.raises(Forbidden):
        directory.delete_guild("tea", "alice", by_operator=False)


def test_deleting_a_guild_frees_what_it_held_of_the_deployments_budget(fleet):
    set_rate(HOUSE, outputPerMillion="1")
    command("limits", "--house", "--set", '{"currency": "USD", "dailyBudget": "0.001"}')
    other = Api("42", fleet.key)
    other.put("", name="Other")
    bounds = {"maxInputTokens": 0, "maxOutputTokens": 600}
    assert fleet.dispatched(**bounds)["holdMicros"] == "600"
    assert other.reserve(**bounds)["refused"] == "budget_exceeded"
    directory.delete_guild("tea", "root", by_operator=True)
    assert verification.verify_deployment() == []
    assert other.reserve(**bounds)["holdMicros"] == "600"
    assert other.reserve(**bounds)["refused"] == "budget_exceeded"


def test_detaching_takes_the_guild_away(fleet):
    keys.detach_service_key("tea", "fleet", "test")
    assert fleet.send("GET", "/analytics/summary").status_code == 404
