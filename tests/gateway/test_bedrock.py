"""Bedrock, through boto3 and Anthropic's SDK."""

import base64
import json
from urllib.parse import quote

import anthropic
import boto3
import httpx
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import ClientError, EventStreamError

from attempts.intake.credential_check import validate_credential
from attempts.protocols.bedrock import frames
from attempts.sandbox.clouds import bedrock_event
from costledger.errors import Invalid
from guilds import providers
from guilds.access import Principal
from tests.support import provider as act
from tests.support.cast import (
    PROVIDER_SECRET,
    attempts,
    command,
    connect_preset,
    ends_an_attempt,
    failing_commits,
    set_rate,
    wait_for,
)
from tests.support.sdks import MESSAGES

MODEL = "global.anthropic.claude-sonnet-4-5-20250929-v1:0"  # 3 in, 15 out.
ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc"
ASKED = {"modelId": MODEL, "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
USAGE = {"inputTokens": 1000, "outputTokens": 100, "totalTokens": 1100}
WORD = bedrock_event("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "A"}})


@pytest.fixture
def bedrock(server, sandbox, bot):
    connect_preset(sandbox, "bedrock")
    return boto3.client(
        "bedrock-runtime",
        "us-east-1",
        endpoint_url=server,
        aws_access_key_id=bot.key,
        aws_secret_access_key="any",
        aws_session_token="mine",
    )


def costs():
    return [(each.cost_micros, each.covered) for each in attempts()]


def test_converse_and_its_stream_count_the_cache_outside_the_input(bedrock, sandbox):
    writes = [{"ttl": "1h", "inputTokens": 100}, {"ttl": "5m", "inputTokens": 200}]
    cache = {"cacheReadInputTokens": 1000, "cacheWriteInputTokens": 300, "cacheDetails": writes}
    sandbox.script(*[act.with_usage(USAGE | cache | {"totalTokens": 2400})] * 2)
    assert bedrock.converse(**ASKED)["stopReason"] == "end_turn"
    *_, last = bedrock.converse_stream(**ASKED)["stream"]
    assert last["metadata"]["usage"]["totalTokens"] == 2400
    assert costs() == [(3000 + 1500 + 300 + 600 + 750, True)] * 2
    assert attempts()[0].input_tokens == 2300
    assert sandbox.seen[0].request.headers["authorization"] == f"Bearer {PROVIDER_SECRET}"


def test_a_key_pair_signs_each_call_anew(bedrock, sandbox, bot):
    providers.set_credential("tea", "bedrock", "AKIAEXAMPLE:se/cret", "test")
    command("provider", "alias", "bedrock", ARN, MODEL)
    sandbox.script(act.with_usage(USAGE))
    bedrock.converse(**ASKED | {"modelId": ARN})
    [seen] = sandbox.seen
    headers, path = seen.request.headers, seen.request.rel_url.raw_path
    assert (
        path == f"/model/{quote(ARN, safe='')}/converse" and "x-amz-security-token" not in headers
    )
    check = AWSRequest("POST", sandbox.url + path, {"X-Amz-Date": headers["x-amz-date"]}, seen.body)
    check.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials("AKIAEXAMPLE", "se/cret"), "bedrock", "us-east-1")
    signature = signer.signature(
        signer.string_to_sign(check, signer.canonical_request(check)), check
    )
    assert headers["authorization"].endswith(signature) and bot.key not in str(headers)
    assert costs() == [(4500, True)] and attempts()[0].model == ARN


def test_half_a_key_pair_is_refused(bedrock):
    with pytest.raises(Invalid, match="ID:SECRET"):
        providers.set_credential("tea", "bedrock", "AKIAEXAMPLE:", "test")


def test_invoking_claude(bedrock, server, sandbox, bot):
    claude = anthropic.AnthropicBedrock(
        aws_access_key=bot.key, aws_secret_key="any", aws_region="us-east-1", base_url=server
    )
    sandbox.script(*[act.with_usage({"input_tokens": 1000, "output_tokens": 100})] * 2)
    asked = {"model": MODEL, "messages": MESSAGES, "max_tokens": 50}
    assert claude.messages.create(**asked).content[0].text == "Hello."
    assert list(claude.messages.create(**asked, stream=True))[-1].type == "message_stop"
    assert costs() == [(4500, True)] * 2 and attempts()[0].max_output_tokens == 50


def test_invoking_another_model_takes_bedrocks_own_counts(bedrock, sandbox):
    set_rate(outputPerMillion="2")
    counts = {
        "x-amzn-bedrock-input-token-count": "1000",
        "x-amzn-bedrock-output-token-count": "100",
    }
    metrics = {"inputTokenCount": 1000, "outputTokenCount": 100, "invocationLatency": 5}
    last = json.dumps({"amazon-bedrock-invocationMetrics": metrics}).encode()
    chunk = bedrock_event("chunk", {"bytes": base64.b64encode(last).decode()})
    sandbox.script(
        act.reply({"outputs": []}, **counts),
        act.stream(chunk[:20], act.pause, chunk[20:], content_type=frames.CONTENT_TYPE),
        act.reply({"outputs": []}),
    )
    bedrock.invoke_model(modelId="m", body="{}")
    assert (
        next(iter(bedrock.invoke_model_with_response_stream(modelId="m", body="{}")["body"]))[
            "chunk"
        ]["bytes"]
        == last
    )
    bedrock.invoke_model(modelId="m", body="{}")
    assert costs() == [(1200, True), (1200, True), (None, False)]


THROTTLED = frames.frame(
    {":message-type": "exception", ":exception-type": "throttlingException"}, b"{}"
)


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [((WORD[:30], act.hang_up), "uncertain"), ((), "uncertain"), ((THROTTLED,), "failure")],
)
def test_a_stream_that_breaks_raises(bedrock, sandbox, ending, outcome):
    sandbox.script(act.stream(WORD, *ending, content_type=frames.CONTENT_TYPE))
    with pytest.raises(EventStreamError):
        list(bedrock.converse_stream(**ASKED)["stream"])
    assert [(each.outcome, each.cost_micros) for each in attempts()] == [(outcome, None)]


def test_a_streams_end_waits_for_the_commit(bedrock):
    seen = []
    with failing_commits(when=ends_an_attempt), pytest.raises(EventStreamError, match="ledger"):
        seen.extend(bedrock.converse_stream(**ASKED)["stream"])
    assert seen and not any("messageStop" in event or "metadata" in event for event in seen)
    wait_for(lambda: attempts()[0].covered)


def test_the_sdks_retry_is_another_attempt(bedrock, sandbox):
    sandbox.script(
        act.reply({"message": "Slow down"}, 429, **{"x-amzn-errortype": "ThrottlingException"})
    )
    bedrock.converse(**ASKED)
    assert [(each.retry, each.outcome) for each in attempts()] == [(0, "failure"), (1, "success")]


def test_a_refusal_has_its_name_and_counting_is_free(bedrock, admin):
    admin.put("/limits", currency="USD", dailyBudget="5")
    with pytest.raises(ClientError, match=r"AccessDeniedException.*provider alias"):
        bedrock.converse(**ASKED | {"modelId": ARN})
    assert bedrock.count_tokens(modelId=MODEL, input={"converse": {"messages": ASKED["messages"]}})[
        "inputTokens"
    ]
    assert attempts() == []


def test_a_guardrail_is_billed_apart_and_so_is_a_gap(bedrock, admin):
    bedrock.converse(**ASKED, guardrailConfig={"guardrailIdentifier": "g", "guardrailVersion": "1"})
    assert admin.all_attempts()[0]["gaps"] == [
        "The provider ran guardrail, which costledger cannot price."
    ]


def test_a_bearer_key_and_the_credentials_test(bedrock, server, sandbox, bot):
    assert httpx.post(
        f"{server}/p/bedrock/model/{MODEL}/converse", json={}, headers=bot.headers
    ).is_success
    sandbox.script(
        act.reply({"message": "The security token included in the request is invalid."}, 403),
        act.reply({"message": "No access to the model."}, 403),
    )
    errors = [
        validate_credential(Principal.operator("tea", "test"), "bedrock", MODEL).error
        for _ in range(3)
    ]
    assert errors == ["authentication_failed", "http_403", ""]


@pytest.mark.parametrize(("profile", "micros"), [("global", 4500), ("us", 4950), ("us-gov", 5400)])
def test_each_profile_has_its_price(bedrock, sandbox, profile, micros):
    sandbox.script(act.with_usage(USAGE))
    bedrock.converse(**ASKED | {"modelId": MODEL.replace("global", profile)})
    assert costs() == [(micros, True)]
