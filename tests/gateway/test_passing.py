"""The gateway passes on what it has no reason to touch, and nothing of the caller's own."""

import gzip
import json
import zlib

import httpx
import pytest
from aiohttp import web

from attempts.limits import status
from guilds import providers
from guilds.models import HOUSE
from tests.support import provider as act
from tests.support.cast import PROVIDER_SECRET, Api, attempts, set_rate
from tests.support.processes import free_port
from tests.support.replies import DONE, wire_form
from tests.support.sdks import Sdks

ASKING = b'"stream_options":{"include_usage":true}'
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
WORD = {"choices": [{"index": 0, "delta": {"content": "hi"}}]}
WHOLE_STREAM = wire_form([WORD, {"choices": [], "usage": USAGE}, DONE])


@pytest.fixture
def send(sdks, bot):
    def send(body, **headers):
        return httpx.post(
            f"{sdks.url}/v1/chat/completions", content=body, headers=bot.headers | headers
        )

    return send


@pytest.mark.parametrize(
    ("options", "sent"),
    [
        (b"", b"," + ASKING),
        (b', "stream_options": null', b', "stream_options": {"include_usage":true}'),
        (b',"stream_options":{ "include_usage" : true }', None),
        (
            b',"stream_options":{"a": 1,"include_usage":false}',
            b',"stream_options":{"a":1,"include_usage":true}',
        ),
    ],
)
def test_a_streamed_body_changes_only_to_ask_for_usage(send, provider, options, sent):
    body = (
        b'{ "model":"m", "stream": true, "text": "cut \\ud83d \\u00e9 \xc3\xa9", "seed": 1.50,'
        b' "big": 123456789012345678901234567890, "tool": {"stream_options": {}}%b}\n'
    )
    assert send(body % options).is_success
    assert provider.seen[0].body == body % (sent or options)
    assert attempts()[0].output_tokens == 20


@pytest.mark.parametrize(
    ("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_a_compressed_body_passes_compressed_and_a_bomb_does_not(send, provider, encoding, pack):
    headers, body = {"Content-Encoding": encoding}, pack(b'{"model": "m"}')
    assert send(body, **headers).is_success
    seen = provider.seen[0].request
    assert (seen.headers["content-encoding"], seen.content_length) == (encoding, len(body))
    assert send(pack(b" " * 2**26), **headers).status_code == 413
    assert f"not valid {encoding}" in send(b"plain", **headers).text


ROUTING = {
    "x-session-id": "s",
    "x-session-affinity": "s",
    "x-grok-conv-id": "c",
    "session_id": "s",
    "idempotency-key": "i",
    "prompt-cache-key": "c",
    "anthropic-beta": "b",
    "user-agent": "tea",
    "http-referer": "https://tea.example",
    "groq-model-version": "latest",
    "x-title": "Café",
}
ACCOUNT = dict.fromkeys(
    [
        *("anthropic-workspace-id", "openai-organization", "openai-project", "x-hf-bill-to"),
        *("x-orgid", "x-projectid", "x-workspaceid", "x-goog-user-project"),
        *("x-portkey-config", "x-portkey-provider", "x-portkey-custom-host"),
    ],
    "a",
)
PRIVATE = dict.fromkeys(
    [
        *("cookie", "proxy-authorization", "api-key", "x-goog-api-key", "x-csrftoken", "referer"),
        *("x-forwarded-for", "forwarded", "x-real-ip", "cf-connecting-ip", "true-client-ip"),
        *("x-auth-request-email", "x_forwarded_for", "x-amzn-oidc-data", "x-http-method-override"),
        *("x-key", "x-functions-key", "x-openai-key", "x-litellm-key", "x-portkey-virtual-key"),
        *("x-arr-clientcert", "x-client-cert", "ssl-client-cert", "x-amzn-mtls-clientcert"),
        *("x-user", "x-username", "x-pomerium-claim-user", "x-ssl-client-dn"),
        *("x-realip", "clientip", "x-forwardedfor", "x-geoip-city", "x-vercel-ip-city"),
    ],
    "private",
)


@pytest.fixture
def key(provider, bot, shared):
    if not shared:
        return bot.key
    providers.remove_credential("tea", "openai", "test")
    providers.set_credential(HOUSE, "openai", PROVIDER_SECRET, "test")
    return Api.service("tea").key


@pytest.mark.parametrize("shared", [False, True])
def test_which_parameters_cross(server, provider, key, shared):
    query = (
        f"key={key}&beta=true&odd={key}&api%5Fkey=k&api-version=2025-01-01&projectId=p&project=p"
    )
    Sdks(server, key).post(f"/v1/chat/completions?{query}", headers={"x-costledger-guild": "tea"})
    own = "" if shared else "&projectId=p&project=p"
    assert provider.seen[0].request.query_string == f"beta=true&api-version=2025-01-01{own}"


@pytest.mark.parametrize("shared", [False, True])
def test_which_headers_cross(server, provider, key, shared):
    given = ROUTING | ACCOUNT | PRIVATE | {"x-odd": f"({key})", "x-costledger-guild": "tea"}
    returned = {
        "x-new-thing": "1",
        "openai-organization": "o",
        "set-cookie": "a=b",
        "x-costledger-covered": "true",
    }
    provider.script(act.reply({"choices": []}, **returned))
    response = Sdks(server, key).post(
        headers={name: value.encode() for name, value in given.items()}
    )
    seen = provider.seen[0].request.headers
    assert {name: seen[name] for name in given if name in seen} == ROUTING | (
        {} if shared else ACCOUNT
    )
    assert returned.keys() & response.headers.keys() == {"x-new-thing"} | (
        set() if shared else {"openai-organization"}
    )


def test_a_repeated_header_keeps_every_value(sdks, provider, bot):
    headers = [*bot.headers.items(), ("anthropic-beta", "one"), ("anthropic-beta", "two")]
    httpx.post(f"{sdks.url}/v1/messages", json={"model": "m"}, headers=headers)
    assert provider.seen[0].request.headers["anthropic-beta"] == "one, two"


@pytest.mark.parametrize("content_type", [None, "application/json", "text/plain"])
def test_a_stream_under_another_name_is_metered_and_passed_on_as_it_comes(
    sdks, provider, content_type
):
    set_rate(perMillion="3", outputPerMillion="15")
    rest = {"choices": [], "usage": USAGE}, DONE
    provider.script(
        act.stream(
            b"da",
            act.pause,
            wire_form([WORD])[2:],
            gate := act.Gate(),
            *rest,
            content_type=content_type,
        )
    )
    with sdks.chat(stream=True) as stream:
        assert next(stream).choices[0].delta.content == "hi"
        gate.open()
        assert list(stream) == []
    assert [(each.outcome, each.cost_micros, each.covered) for each in attempts()] == [
        ("success", 4500, True)
    ]


@pytest.mark.parametrize(
    ("body", "content_type", "stream"),
    [
        (
            json.dumps({"choices": [], "usage": USAGE}).replace(", ", ",\n\n").encode(),
            "text/event-stream",
            True,
        ),
        (WHOLE_STREAM, "application/json", False),
    ],
)
def test_a_reply_of_the_other_kind_keeps_its_usage_and_its_bytes(
    sdks, provider, body, content_type, stream
):
    provider.script(act.stream(body, content_type=content_type))
    assert sdks.post(stream=stream).content == body
    assert (attempts()[0].outcome, attempts()[0].input_tokens) == ("success", 1000)


@pytest.mark.parametrize(
    ("behaviour", "is_held"),
    [
        (act.reply(b"<html>Welcome</html>"), True),
        (act.reply(b""), True),
        (act.stream(WORD, {"error": {"code": 500}}, DONE), True),
        (act.reply({"error": {"code": 500}}, 500), False),
    ],
)
def test_a_call_that_was_accepted_and_not_read_keeps_its_hold(
    sdks, provider, admin, behaviour, is_held
):
    set_rate(outputPerMillion="1")
    admin.put("/limits", currency="USD", dailyBudget="1")
    provider.script(behaviour)
    sdks.post(stream=True)
    assert (attempts()[0].outcome, attempts()[0].cost_micros) == ("failure", None)
    assert bool(status.gauges("tea")[0].held) == is_held


def test_the_environments_proxy_is_used(spawn, provider, bot):
    """The sandbox stands in as the proxy. Nothing listens at the providers' own addresses."""
    nobody, tunnels = f"127.0.0.1:{free_port()}", []

    async def refuse_tunnel(request):
        tunnels.append((request.method, request.raw_path))
        return web.Response(status=403)

    with act.listening(refuse_tunnel) as https_proxy:
        server = spawn.serve(HTTP_PROXY=provider.url, HTTPS_PROXY=https_proxy, NO_PROXY="localhost")
        sdks = Sdks(server.url, bot.key)
        for name, url in (
            ("plain", f"http://{nobody}"),
            ("tls", f"https://{nobody}"),
            ("near", f"http://localhost:{free_port()}"),
        ):
            providers.save_provider(name, "openai", f"{url}/v1", "test", new=True)
            providers.set_credential("tea", name, "secret", "test")
            sdks.post(f"/p/{name}/v1/chat/completions")
    assert [each.error for each in attempts()] == ["", "connect_failed", "connect_failed"]
    assert (provider.seen[0].request.headers["host"], tunnels) == (nobody, [("CONNECT", nobody)])
