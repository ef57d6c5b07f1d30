"""A budget can be spent to its end, and never past it, with an SDK's defaults."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import cycle

import boto3
import httpx
import openai
import pytest
from django.core.cache import cache
from google import genai

from attempts.calls import crashes
from attempts.limits import status
from costledger import clock
from guilds.models import HOUSE
from tests.support import provider as act
from tests.support.cast import (
    Api,
    attempts,
    browser_of,
    command,
    connect_preset,
    make_user,
    set_rate,
    wait_for,
)
from tests.support.sdks import Sdks

CAP = "x-costledger-output-cap"


def replying(tokens):
    """As a model does that has this much to say."""

    async def behave(asked):
        cap = asked.payload.get("max_completion_tokens") or tokens
        asked.usage = {"prompt_tokens": 12, "completion_tokens": min(tokens, cap)}

    return behave


def budget(admin, usd, prices=("2.50", "10"), **more):
    set_rate(perMillion=prices[0], outputPerMillion=prices[1])
    admin.put("/limits", currency="USD", monthlyBudget=str(usd), **more)


def spent_and_held():
    [gauge] = status.gauges("tea")
    return gauge.spent, gauge.held


def spend_to_the_end(clients, provider, tokens):
    provider.script(*[replying(tokens)] * 2000)
    with pytest.raises(openai.RateLimitError):
        for sdks in cycle(clients):
            sdks.chat()
    return spent_and_held()[0]


@pytest.fixture
def on_two_servers(spawn, provider, bot):
    return [Sdks(spawn.serve().url, bot.key) for _ in range(2)]


@pytest.mark.parametrize(
    ("usd", "prices", "tokens"), [(2, ("15", "75"), 700), (1, ("2.50", "10"), 60_000)]
)
def test_a_small_budget_is_spent_to_its_end(on_two_servers, provider, admin, usd, prices, tokens):
    budget(admin, usd, prices)
    assert 0.95 * usd * 10**6 <= spend_to_the_end(on_two_servers, provider, tokens) <= usd * 10**6


@pytest.mark.parametrize("model_maximum", [None, 16_384, 90_000])
def test_twenty_calls_at_once_are_all_served(on_two_servers, provider, admin, model_maximum):
    budget(admin, 1)
    set_rate(perMillion="2.50", outputPerMillion="10", maxOutputTokens=model_maximum)
    provider.script(*[gate := act.Gate()] * 20)
    with ThreadPoolExecutor(20) as pool:
        calls = [pool.submit(sdks.chat) for sdks in on_two_servers * 10]
        wait_for(lambda: len(provider.seen) == 20 or any(call.done() for call in calls))
        assert len(provider.seen) == 20 and spent_and_held()[1] <= 10**6
        gate.open()
        assert all(call.result().choices for call in calls)
    assert 950_000 <= spend_to_the_end(on_two_servers, provider, 3000) <= 10**6


def test_connection_resets_do_not_lock_a_guild_out(on_two_servers, provider, admin):
    budget(admin, 5)
    provider.script(*[act.hang_up] * 15)
    for _, sdks in zip(range(5), cycle(on_two_servers)):
        with pytest.raises(openai.InternalServerError):
            sdks.chat()
    assert [(each.outcome, each.cost_micros) for each in attempts()] == [("uncertain", None)] * 15
    assert all(each.hold_micros for each in attempts())
    assert 4_750_000 <= spend_to_the_end(on_two_servers, provider, 60_000) <= 5 * 10**6


def test_a_request_goes_unchanged_while_its_worst_case_fits(sdks, provider, admin):
    budget(admin, 2)
    assert CAP not in sdks.post().headers
    assert provider.seen[0].payload.keys() == {"model", "messages"}
    budget(admin, 1)
    assert sdks.post().headers[CAP] == "4096" and admin.all_attempts()[0]["outputCap"] == 4096
    page = browser_of(make_user("alice", "moderator")).get(f"/g/tea/attempts/{attempts()[-1].uuid}")
    assert "4,096 tokens, added" in page.text
    set_rate(perMillion="2.50", outputPerMillion="10", maxOutputTokens=64_000)
    assert CAP not in sdks.post().headers
    assert 20_000 < int(sdks.post(n=2).headers[CAP]) <= 25_000


def test_the_cap_goes_in_each_endpoints_own_field(sdks, server, provider, admin, bot):
    budget(admin, 1)
    for preset in ("gemini", "bedrock", "deepseek"):
        connect_preset(provider, preset)
    list(sdks.chat(stream=True, max_tokens=None))
    sdks.openai.responses.create(model="m", input="Hi")
    sdks.post("/p/deepseek/v1/chat/completions", max_completion_tokens=None)
    with genai.Client(api_key=bot.key, http_options={"base_url": server}) as gemini:
        gemini.models.generate_content(model="m", contents="Hi", config={"temperature": 0.5})
    bedrock = boto3.client(
        "bedrock-runtime",
        "us-east-1",
        endpoint_url=server,
        aws_access_key_id=bot.key,
        aws_secret_access_key="any",
    )
    bedrock.converse(
        modelId="m", additionalModelRequestFields={"thinking": {"budget_tokens": 5000}}
    )
    packed = {
        "content": gzip.compress(b'{"model": "m"}'),
        "headers": bot.headers | {"Content-Encoding": "gzip"},
    }
    httpx.post(f"{server}/v1/responses", **packed).raise_for_status()
    caps = [
        {name: value for name, value in each.payload.items() if "max" in name or "Config" in name}
        for each in provider.seen
    ]
    assert caps == [
        {"max_completion_tokens": 4096},
        {"max_output_tokens": 4096},
        {"max_tokens": 4096},
        {"generationConfig": {"temperature": 0.5, "maxOutputTokens": 4096}},
        {"inferenceConfig": {"maxTokens": 5256}},
        {"max_output_tokens": 4096},
    ]
    assert all(each.covered for each in attempts())


@pytest.mark.parametrize("own_cap", [200_000, "200000", 200_000.0])
def test_a_callers_own_cap_is_never_lowered(sdks, provider, admin, own_cap):
    budget(admin, 1)
    refused = sdks.post(max_tokens=own_cap)
    assert (refused.status_code, provider.seen) == (429, [])
    fits = int(refused.json()["error"]["message"].split("A cap of ")[1].split()[0].replace(",", ""))
    assert sdks.post(max_tokens=fits + 5).status_code == 429
    assert sdks.post(max_tokens=fits).is_success and provider.seen[0].payload["max_tokens"] == fits


def test_a_limit_may_refuse_in_place_of_capping(sdks, provider, admin):
    budget(admin, 1, uncapped="refuse")
    with pytest.raises(openai.RateLimitError, match="would fit"):
        sdks.chat()
    assert sdks.chat(max_tokens=100).choices


def test_the_wait_is_short_only_if_running_calls_are_in_the_way(sdks, provider, admin):
    budget(admin, 1)
    gate, words = act.Gate(), {"choices": [{"delta": {"content": "x" * 60_000}}]}
    provider.script(act.stream(words, gate, act.hang_up))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sdks.post, max_tokens=90_000, stream=True)
        assert gate.reached.wait(30)
        assert sdks.post(max_tokens=50_000).headers["retry-after"] == "2"
        gate.open()
        running.result()
    assert 600_000 < spent_and_held()[1] < 800_000
    refused = sdks.post(max_tokens=50_000)
    assert int(refused.headers["retry-after"]) > 2 and refused.headers["x-should-retry"] == "false"


def test_a_hold_shrinks_to_the_time_that_the_call_ran(sdks, provider, admin, time_machine):
    budget(admin, 5)

    async def after_a_minute(asked):
        time_machine.move_to(clock.now() + timedelta(minutes=1))
        return await act.hang_up(asked)

    provider.script(after_a_minute)
    sdks.post()
    assert 600_000 < spent_and_held()[1] < 700_000
    assert admin.summary()["estimateStatus"] == "Usage unknown"


def test_a_crashed_calls_hold_shrinks_to_its_servers_last_heartbeat(
    spawn, provider, admin, bot, time_machine
):
    budget(admin, 5)
    server = spawn.serve()
    provider.script(gate := act.Gate())
    with ThreadPoolExecutor() as pool:
        pool.submit(Sdks(server.url, bot.key).post)
        assert gate.reached.wait(30)
        wait_for(lambda: cache.get(f"{attempts()[0].claim.rpartition(':')[0]}:"))
        spawn.kill(server)
    crashes.shrink_overdue_holds()
    assert spent_and_held()[1] > 1_310_720
    time_machine.move_to(clock.now() + timedelta(minutes=11))
    crashes.shrink_overdue_holds()
    assert 20_000 <= spent_and_held()[1] < 300_000 and attempts()[0].outcome == "dispatching"


def test_a_students_fallback_does_not_pass_the_budget(sdks, admin):
    set_rate(model="dear", outputPerMillion="75")
    budget(admin, 0, mode="student_only", studentModels=["m"])
    student = {"X-Costledger-Role": "student"}
    assert sdks.post(headers=student).is_success
    assert sdks.post(headers=student, models=["dear"]).status_code == 429


def test_a_hosted_model_is_never_guessed_to_be_the_student(admin, sandbox):
    connect_preset(sandbox, "openai")
    set_rate(model="gpt-5", perMillion="0.1", outputPerMillion="0.1")
    assert admin.put("/limits", mode="student_only")["studentModels"] == ["m"]


def test_a_conversation_is_held_at_its_recorded_size(sdks, provider, admin):
    budget(admin, 1)
    provider.script(*[act.with_usage({"input_tokens": 2000, "output_tokens": 1000})] * 100)
    earlier = openai.omit
    with pytest.raises(openai.RateLimitError):
        while True:
            earlier = sdks.openai.responses.create(
                model="m", input="Go on", previous_response_id=earlier
            ).id
    assert 3500 < attempts()[-1].max_input_tokens < 3700 and spent_and_held()[0] >= 950_000


def test_a_cap_is_given_the_name_that_its_provider_reads(sdks, provider, admin):
    connect_preset(provider, "together")
    sdks.post("/p/together/v1/chat/completions", max_completion_tokens=50)
    budget(admin, 1)
    sdks.post("/p/together/v1/chat/completions", max_completion_tokens=50)
    assert [each.payload.get("max_tokens") for each in provider.seen] == [None, 50]


def test_a_key_may_refuse_to_be_capped_by_its_guilds_budget(sdks, admin):
    budget(admin, 1)
    admin.put("/keys/bot/limits", uncapped="refuse")
    assert sdks.post().status_code == 429


def test_of_several_full_limits_the_longest_wait_is_told(sdks, provider, admin):
    budget(admin, 1)
    admin.put("/keys/bot/limits", dailyAttempts=1)
    provider.script(gate := act.Gate())
    with ThreadPoolExecutor() as pool:
        pool.submit(sdks.post, max_tokens=90_000)
        assert gate.reached.wait(30)
        refused = sdks.post(max_tokens=50_000)
        gate.open()
    assert refused.headers["x-costledger-error"] == "quota_exceeded"


def test_advice_does_not_tell_what_the_deployment_has_left(admin):
    set_rate(HOUSE, outputPerMillion="10")
    admin.put("/limits", currency="USD", dailyBudget="2")
    fleet = Api.service("tea")
    assert "would fit" in fleet.reserve(maxInputTokens=0, maxOutputTokens=10**6)["detail"]
    command("limits", "--house", "--set", '{"currency": "USD", "dailyBudget": "1"}')
    assert "would fit" not in fleet.reserve(maxInputTokens=0, maxOutputTokens=10**6)["detail"]
