"""`connect` for Gemini, Vertex, Azure and Bedrock. Every address here is on loopback."""

import anthropic
import boto3
import openai
import pytest
from google import genai

from attempts.sandbox.clouds import service_account
from costledger.errors import Invalid
from guilds.models import Guild
from tests.guilds.test_connect import LOCAL, connect, secrets
from tests.support.cast import attempts, command
from tests.support.sdks import MESSAGES

__all__ = ["connect"]


def ask_google(server):
    with genai.Client() as client:
        assert client._api_client._http_options.base_url.startswith(server)
        client.models.generate_content(model="gemini-2.5-pro", contents="Hi")


def ask_azure(server):
    client = openai.AzureOpenAI()
    assert str(client.base_url).startswith(server)
    client.chat.completions.create(model="gpt-4o", messages=MESSAGES)


def ask_bedrock(server):
    client = boto3.Session().client("bedrock-runtime")
    assert client.meta.endpoint_url.startswith(server)
    messages = [{"role": "user", "content": [{"text": "Hi"}]}]
    client.converse(modelId="us.amazon.nova-micro-v1:0", messages=messages)


@pytest.mark.parametrize(
    ("preset", "secret", "sent"),
    [
        ("gemini", "AIza-real", "AIza-real"),
        ("vertex", "AQ.real", "AQ.real"),
        ("vertex", service_account, "Bearer ey"),
        ("azure", "azure-real", "azure-real"),
        ("bedrock", "ABSKreal", "Bearer ABSKreal"),
        ("bedrock", "AKIAREAL:se/cret", "Credential=AKIAREAL/"),
    ],
)
def test_the_lines_are_all_that_an_sdk_needs(
    connect, server, sandbox, settings, monkeypatch, preset, secret, sent
):
    settings.PUBLIC_URL = server
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    lines = connect(preset, sandbox.url, stdin=secret() if callable(secret) else secret)
    for name, value in lines.items():
        monkeypatch.setenv(name, value)
    {"azure": ask_azure, "bedrock": ask_bedrock}.get(preset, ask_google)(server)
    assert [(each.provider, each.key, each.covered) for each in attempts()] == [
        (preset, "sdk", True)
    ]
    assert sent in str(sandbox.seen[0].request.headers)
    assert connect(preset, url=None, **lines) == lines


def test_claude_on_bedrock_takes_the_same_lines(connect, server, sandbox, settings, monkeypatch):
    settings.PUBLIC_URL = server
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name, value in connect("bedrock", sandbox.url, stdin="ABSKreal").items():
        monkeypatch.setenv(name, value)
    client = anthropic.AnthropicBedrock()
    assert str(client.base_url).startswith(server)
    client.messages.create(model="m", messages=MESSAGES, max_tokens=5)
    assert [(each.provider, each.outcome) for each in attempts()] == [("bedrock", "success")]


def test_vertex_beside_gemini_is_named_in_its_address(connect):
    connect("gemini", stdin="AIza-real")
    assert connect("vertex", stdin="AQ.real")["GOOGLE_VERTEX_BASE_URL"].endswith("/p/vertex")


def test_a_key_file_comes_before_the_variable(database, tmp_path, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "for-the-gemini-api")
    (path := tmp_path / "account.json").write_text(service_account(), encoding="utf-8-sig")
    command("connect", "tea", "vertex", "--base-url", LOCAL, "--key-file", path)
    assert "PRIVATE KEY" in secrets()["vertex"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xff\xfe", "visible ASCII"),
        (b'{"installed": {}}', "not a service account"),
    ],
)
def test_a_bad_key_file_makes_nothing(database, tmp_path, content, cause):
    (path := tmp_path / "key").write_bytes(content)
    with pytest.raises(Invalid, match=cause):
        command("connect", "tea", "vertex", "--base-url", LOCAL, "--key-file", path)
    assert not Guild.objects.filter(id="tea").exists()


@pytest.mark.parametrize(
    ("preset", "url", "stdin", "cause"),
    [
        ("azure", None, "azure-real", "no usual address"),
        ("bedrock", LOCAL, "", "ID:SECRET"),
        ("vertex", LOCAL, "", "service account"),
    ],
)
def test_what_is_missing_is_named(connect, preset, url, stdin, cause):
    with pytest.raises(Invalid, match=cause):
        connect(preset, url, stdin=stdin)
    assert not Guild.objects.filter(id="tea").exists()
