import csv
import gzip
import io
import time
import uuid
from unittest.mock import patch

import anthropic
import httpx
import openai
import pytest
import typesafe_sdk

from attempts.dispatch import transport
from attempts.intake.gateway.bodies import zstd
from guilds import keys, providers
from guilds.models import Credential
from tests.support import provider as act
from tests.support.cast import (
    PROVIDER_SECRET,
    attempts,
    browser_of,
    call,
    ends_an_attempt,
    failing_commits,
    make_user,
    set_rate,
)
from tests.support.processes import free_port
from tests.support.sdks import QUESTIONS, Sdks

SDK_ERRORS = (typesafe_sdk.TypeSafeAPIError, openai.APIStatusError, anthropic.APIStatusError)
each_sdk = pytest.mark.parametrize("ask", [Sdks.ask_jev, Sdks.chat, Sdks.message])


def test_300_tokens_at_0_042_cost_13_millionths_everywhere(sdks, provider, admin):
    set_rate(model="jev-latest", perMillion="0.042")
    provider.script(
        act.altered(model="jev-1.14.0", usage={"input_tokens": 300, "output_tokens": 41})
    )
    answer = sdks.ask_jev()
    headers = answer.raw_http_response.headers
    assert 0 <= answer.answers["scam"].noul <= 1
    assert (headers["x-costledger-cost-micros"], headers["x-costledger-currency"]) == ("13", "USD")
    [item] = admin.get("/analytics/attempts")["items"]
    assert (item["id"], item["servedModel"]) == (headers["x-costledger-attempt-id"], "jev-1.14.0")
    assert (admin.summary()["costMicros"], admin.summary()["covered"]) == ("13", 1)
    [row] = csv.DictReader(io.StringIO(admin.send("GET", "/analytics/export").text))
    assert (row["estimatedCostMicros"], row["estimateStatus"]) == ("13", "Estimated")
    assert ">0.000013<" in browser_of(make_user("mod", "moderator")).get("/g/tea/").text


def test_openai_and_anthropic_sdks(sdks, provider):
    set_rate(perMillion="0.042", outputPerMillion="0")
    chat, other = (
        {"prompt_tokens": 300, "completion_tokens": 9},
        {"input_tokens": 300, "output_tokens": 9},
    )
    provider.script(*map(act.with_usage, [chat, other, {"prompt_tokens": 300}, other]))
    assert sdks.chat().choices[0].message.content == "Hello."
    assert sdks.openai.responses.create(model="m", input="Hi").output_text == "Hello."
    assert sdks.openai.embeddings.create(model="m", input="Hi").data[0].embedding == [0.6, 0.8]
    assert sdks.message().content[0].text == "Hello."
    # The sandbox gives every reply one id, and each is still a row and a charge.
    assert [(e.outcome, e.cost_micros, e.covered) for e in attempts()] == [
        ("success", 13, True)
    ] * 4


def test_listing_models_makes_no_attempt(sdks):
    assert sdks.jev.models.list().models[0].name == "jev-latest"
    assert sdks.openai.models.list().data[0].id == sdks.anthropic.models.list().data[0].id
    assert attempts() == []


@each_sdk
def test_the_provider_gets_its_own_key_and_none_of_our_headers(sdks, provider, ask):
    correlation = uuid.uuid4()
    tags = {
        "Correlation-Id": str(correlation),
        "Purpose": "rule_test",
        "Rule-Ids": "a, b",
        "Verification": "true",
    }
    extra = {f"X-Costledger-{name}": value for name, value in tags.items()}
    ask(sdks, extra_headers=extra | {"Cookie": "sessionid=1", "X-Api-Key": sdks.key})
    sent = str(list(provider.seen[0].request.headers.items()))
    assert f"Bearer {PROVIDER_SECRET}" in sent
    assert not any(secret in sent.lower() for secret in (sdks.key.lower(), "costledger", "cookie"))
    [entry] = attempts()
    assert (entry.correlation_id, entry.purpose, entry.rule_ids) == (
        correlation,
        "rule_test",
        ["a", "b"],
    )
    assert entry.verification


@each_sdk
def test_each_sdk_retry_is_its_own_numbered_attempt(sdks, provider, ask):
    provider.script(act.reply({}, 529, **{"retry-after-ms": "1"}))
    ask(sdks)
    assert [(e.retry, e.outcome, e.error) for e in attempts()] == [
        (0, "failure", "http_529"),
        (1, "success", ""),
    ]


def test_status_and_body_pass_through_and_a_redirect_is_not_followed(sdks, provider):
    provider.script(act.reply(b"moved \xff", 307, location=f"{provider.url}/v1/chat/completions"))
    response = sdks.post()
    assert (response.status_code, response.content, len(provider.seen)) == (307, b"moved \xff", 1)
    assert not {"location", "x-costledger-cost-micros"} & set(response.headers)


def test_an_invalid_jev_answer_is_a_failure_that_costs(sdks, provider):
    provider.script(act.altered(answers={"scam": {"type": "noul", "noul": 7}}))
    sdks.ask_jev()
    assert [(e.outcome, e.error, e.input_tokens > 0) for e in attempts()] == [
        ("failure", "invalid_answer", True)
    ]


def test_a_compressed_reply_is_read(sdks, provider):
    body = gzip.compress(b'{"choices": [], "usage": {"prompt_tokens": 4}}')
    provider.script(act.reply(body, **{"content-encoding": "gzip"}))
    assert sdks.post().json()["usage"]["prompt_tokens"] == attempts()[0].input_tokens == 4


@pytest.mark.parametrize(
    ("behaviour", "status", "error"),
    [
        (act.hang_up, 502, "network_error"),
        (
            act.stream(b'{"usage"', act.hang_up, content_type="application/json"),
            502,
            "network_error",
        ),
        (act.reply(b"x" * 2000), 502, "response_too_large"),
        (act.Gate(), 504, "timeout"),
    ],
)
def test_no_whole_reply_is_uncertain_and_never_resent(
    sdks, provider, settings, behaviour, status, error
):
    sdks.post()  # Leaves a pooled connection, on which a client might resend.
    settings.CALL_DEADLINE_SECONDS = 0.5
    provider.script(behaviour)
    with patch.object(transport, "MAX_REPLY_BYTES", 1000):
        response = sdks.post()
    assert (response.status_code, response.headers["x-costledger-error"]) == (status, error)
    last = attempts()[-1]
    assert (last.outcome, last.error, last.input_tokens, len(provider.seen)) == (
        "uncertain",
        error,
        None,
        2,
    )


def test_a_provider_that_is_not_listening(sdks):
    providers.save_provider(
        "openai", "openai", f"http://127.0.0.1:{free_port()}", "test", new=False
    )
    assert sdks.post().headers["x-costledger-error"] == attempts()[0].error == "connect_failed"


def test_when_the_ledger_is_down_the_provider_sees_nothing(sdks, provider):
    with failing_commits():
        response = sdks.post()
    assert (response.status_code, response.json()["error"]["code"]) == (
        503,
        "usage_accounting_unavailable",
    )
    assert provider.seen == attempts() == []


@each_sdk
def test_a_result_that_cannot_be_written_causes_no_second_request(sdks, provider, ask):
    with (
        failing_commits(when=ends_an_attempt),
        pytest.raises(SDK_ERRORS, match="not in the ledger yet") as raised,
    ):
        ask(sdks)
    assert "424" in str(raised.value)
    assert (len(provider.seen), [entry.outcome for entry in attempts()]) == (1, ["dispatching"])
    assert not Credential.objects.of("tea").filter(status="rejected").exists()


def test_a_lost_acknowledgement_still_sends_once(sdks, provider):
    with failing_commits(1, after_commit=True):
        assert sdks.post().status_code == 200
    assert (len(provider.seen), len(attempts())) == (1, 1)


@pytest.mark.parametrize(
    ("ask", "error"),
    [
        (Sdks.ask_jev, typesafe_sdk.TypeSafeAuthenticationError),
        (Sdks.chat, openai.AuthenticationError),
        (Sdks.message, anthropic.AuthenticationError),
    ],
)
def test_a_revoked_key_stops_within_a_second(sdks, ask, error):
    ask(sdks)
    keys.revoke_key("tea", "bot", "test")
    time.sleep(0.6)
    with pytest.raises(error, match="unknown or revoked"):
        ask(sdks)


def test_several_providers_of_one_protocol_are_named_in_the_path(sdks, provider):
    providers.save_provider("second", "openai", provider.base_url("openai"), "test", new=True)
    providers.set_credential("tea", "second", "other-secret", "test")
    assert sdks.post("/p/second/v1/chat/completions").status_code == 200
    assert provider.seen[0].request.headers["authorization"] == "Bearer other-secret"
    assert attempts()[0].provider == "second"


@pytest.mark.parametrize(
    ("headers", "content", "status", "cause"),
    [
        ({}, b"{", 400, "truncated"),
        ({}, b'{"model": 5}', 400, "model"),
        ({}, b'{"model": "m", "a":' + b"[" * 100_000, 400, "nested too deeply"),
        ({"X-Costledger-Purpose": "fun"}, b'{"model": "m"}', 400, "purpose"),
        ({"X-Costledger-Porpoise": "x"}, b'{"model": "m"}', 400, "porpoise"),
        ({"Origin": "https://elsewhere.example"}, b'{"model": "m"}', 403, "origin"),
        ({"Content-Encoding": "zstd"}, b"plain", 400, "zstd"),
        ({"Content-Encoding": "zstd"}, zstd.compress(b" " * 2**28), 413, "32 MiB"),
        ({"Content-Type": "multipart/form-data"}, b"x", 400, "multipart"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_before_any_attempt(
    sdks, provider, headers, content, status, cause
):
    headers = {"Authorization": f"Bearer {sdks.key}"} | headers
    response = httpx.post(f"{sdks.url}/v1/systemone", content=content, headers=headers)
    assert (response.status_code, cause in response.json()["detail"]["message"]) == (status, True)
    assert provider.seen == attempts() == []


def test_jev_images_zstd_and_feature_headers(sdks, provider):
    set_rate(model="jev-latest")
    image = typesafe_sdk.Image(data=b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 400)
    flag = {"TypeSafe-Danger-Zone-Images": "true"}
    sdks.jev.system_one(
        state="See <photo>", questions=QUESTIONS, assets={"<photo>": image}, extra_headers=flag
    )
    sdks.ask_jev("A long post. " * 500)
    with_image, long = (asked.request for asked in provider.seen)
    assert with_image.content_type == "multipart/form-data"
    assert with_image.headers["typesafe-danger-zone-images"] == "true"
    assert long.headers["content-encoding"] == "zstd"
    assert [(e.outcome, e.analysis_kind) for e in attempts()] == [
        ("success", "image"),
        ("success", "text"),
    ]
    assert attempts()[0].max_input_tokens < 8000


def test_content_elsewhere_is_held_on_top_of_the_body(sdks):
    sdks.post(
        text="x" * 300_000, file={"file_url": "https://host.example/a.pdf"}, max_output_tokens=1
    )
    assert attempts()[0].max_input_tokens > 500_000 and attempts()[0].max_output_tokens is None


def test_half_an_emoji_in_a_label_does_not_spoil_a_batch(bot):
    recorded = bot.record(call(mode="cut \ud83d"), call())
    assert [(each["outcome"], each["mode"]) for each in recorded] == [
        ("success", "cut ?"),
        ("success", None),
    ]
