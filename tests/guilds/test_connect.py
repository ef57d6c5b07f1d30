"""`connect`, as a command and as a form. Every address here is on loopback."""

import io
import re

import anthropic
import openai
import pytest
from typesafe_sdk import TypeSafeClient

from costledger.errors import Forbidden, Refusal
from guilds import connecting, directory, keys, providers
from guilds.access import principal_for_user
from guilds.models import ApiKey, AuditRecord, Credential, Guild, Provider
from guilds.presets import PRESETS
from tests.support.cast import attempts, browser_of, call, command, make_user
from tests.support.sdks import MESSAGES, QUESTIONS

LOCAL = "http://127.0.0.1:9/v1"
SOME_KEY = "cl_" + "x" * 43


@pytest.fixture
def connect(database, monkeypatch):
    """Runs the command in a shell that holds only the given variables."""

    def connect(preset="openai", url=LOCAL, guild="tea", stdin="", **variables):
        for each in PRESETS.values():
            monkeypatch.delenv(each.key_variable, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        printed = command("connect", guild, preset, *(["--base-url", url] if url else []))
        return dict(line.split("=") for line in printed.splitlines())

    return connect


def secrets(guild_id="tea"):
    return {c.provider.name: providers.reveal(c) for c in providers.ranked_credentials(guild_id)}


def counts():
    tables = (Guild, Provider, Credential, ApiKey, AuditRecord)
    return [table._default_manager.count() for table in tables]


@pytest.mark.parametrize(
    ("preset", "ask"),
    [
        ("openai", lambda: openai.OpenAI().chat.completions.create(model="m", messages=MESSAGES)),
        (
            "anthropic",
            lambda: anthropic.Anthropic().messages.create(
                model="m", messages=MESSAGES, max_tokens=5
            ),
        ),
        ("jev", lambda: TypeSafeClient().system_one(state="Hi", questions=QUESTIONS)),
    ],
)
def test_the_lines_are_all_that_an_sdk_needs(
    connect, server, sandbox, settings, monkeypatch, preset, ask
):
    settings.PUBLIC_URL = server
    lines = connect(preset, sandbox.base_url(preset), stdin="sk-real\n")
    prefix = {"jev": "TYPESAFE"}.get(preset, preset.upper())
    assert lines[f"{prefix}_BASE_URL"].startswith(server)
    for name, value in lines.items():
        monkeypatch.setenv(name, value)
    ask()
    assert [(each.provider, each.key) for each in attempts()] == [(preset, "sdk")]
    assert "sk-real" in str(sandbox.seen[0].request.headers)
    assert Provider.objects.get().list_prices


def test_from_nothing_in_a_real_process(spawn, tmp_path):
    data = tmp_path / "data"
    spawn.env |= {"DATABASE_URL": "", "COSTLEDGER_DATA_DIR": str(data), "GROQ_API_KEY": "gsk-1"}
    refused = spawn.run("connect", "no spaces", "groq", "--base-url", LOCAL)
    assert (refused.returncode, refused.stdout, list(data.glob("*.sqlite3"))) == (2, "", [])
    done = spawn.run("connect", "tea", "groq", "--base-url", LOCAL)
    lines = r"OPENAI_BASE_URL=http://127.0.0.1:8000/v1\nOPENAI_API_KEY=cl_[\w-]+\n"
    assert re.fullmatch(lines, done.stdout)
    assert "from GROQ_API_KEY" in done.stderr and "gsk-1" not in done.stderr


def test_a_repeat_leaves_the_earlier_key_working(connect):
    runs = [connect(OPENAI_API_KEY="sk-real"), connect(OPENAI_API_KEY="sk-real"), connect(url=None)]
    names = [keys.find_key(keys.digest(run["OPENAI_API_KEY"])).name for run in runs]
    assert names == ["sdk", "sdk-2", "sdk-3"]
    assert {run["OPENAI_BASE_URL"] for run in runs} == {"http://127.0.0.1:8000/v1"}
    assert (secrets(), Provider.objects.get().base_url) == ({"openai": "sk-real"}, LOCAL)
    assert AuditRecord.objects.of("tea").filter(action="credential.set").count() == 1


def test_a_repeat_with_the_lines_exported_changes_nothing(connect):
    lines, before = connect(OPENAI_API_KEY="sk-real"), counts()
    assert connect(**lines) == connect(stdin=lines["OPENAI_API_KEY"], **lines) == lines
    assert (secrets(), counts()) == ({"openai": "sk-real"}, before)
    assert connect(stdin="sk-newer", **lines) == lines
    assert secrets() == {"openai": "sk-newer"}


def test_a_held_key_is_printed_only_if_it_works_here(connect):
    lines = connect(OPENAI_API_KEY="sk-real")
    with pytest.raises(Refusal, match="own key"):
        connect(guild="cake", **lines)
    assert connect(guild="cake", stdin="sk-cake", **lines) != lines
    keys.revoke_key("tea", "sdk", "test")
    assert keys.find_key(keys.digest(connect(**lines)["OPENAI_API_KEY"])).name == "sdk-2"
    assert (secrets(), secrets("cake")) == ({"openai": "sk-real"}, {"openai": "sk-cake"})


def test_a_second_provider_of_a_protocol_is_named_in_the_url(connect):
    first = connect(OPENAI_API_KEY="sk-real")
    assert connect("ollama", OPENAI_API_KEY="sk-real")["OPENAI_BASE_URL"].endswith("/p/ollama/v1")
    assert connect("anthropic", stdin="sk-ant")["ANTHROPIC_BASE_URL"] == "http://127.0.0.1:8000"
    assert connect(**first) == first
    assert secrets() == {"openai": "sk-real", "ollama": "", "anthropic": "sk-ant"}


def test_another_address_is_another_provider(connect):
    connect(stdin="sk-tea")
    for url in (f"{LOCAL}2", f"{LOCAL}2/", None):
        assert "/p/" not in connect(url=url, guild="cake", stdin="sk-cake")["OPENAI_BASE_URL"]
    addresses = dict(Provider.objects.values_list("name", "base_url"))
    assert addresses == {"openai": LOCAL, "openai-2": f"{LOCAL}2"}
    assert secrets("cake") == {"openai-2": "sk-cake"}


def test_a_provider_from_before_presets_is_used_as_it_is(connect):
    providers.save_provider("openai", "openai", LOCAL, "test", new=True)
    connect(url=None, stdin="sk-real")
    assert list(Provider.objects.values_list("preset", "list_prices")) == [("", False)]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"stdin": ""}, "in OPENAI_API_KEY or on standard input"),
        ({"stdin": SOME_KEY}, "own key"),
        ({"stdin": "two words"}, "visible ASCII"),
        ({"preset": "opnai"}, "no preset"),
        ({"url": "localhost:1"}, "must start with"),
        ({"guild": "@house"}, "1 to 32"),
    ],
)
def test_bad_input_makes_nothing(connect, given, cause):
    before = counts()
    with pytest.raises(Refusal, match=cause):
        connect(**{"stdin": "sk-real"} | given)
    assert counts() == before


def test_an_inactive_guild_is_given_no_lines(guild, connect):
    directory.update_guild("tea", "test", name="Tea", active=False)
    with pytest.raises(Refusal, match="inactive"):
        connect(stdin="sk-real")


def test_only_an_operator_adds_a_provider(guild):
    alice = make_user("alice", "admin")
    browser, form = browser_of(alice), {"secret": "sk", "base_url": f"{LOCAL}2", "list_prices": 1}
    assert "Ask its operator" in browser.get("/g/tea/connect").text
    providers.add_from_preset("p", "groq", "test", base_url=LOCAL, list_prices=False)
    refused = browser.post("/g/tea/connect", form | {"provider": "preset:openai"})
    assert "valid choice" in refused.text
    assert browser.post("/connect", form | {"provider": "p", "guild": "x"}).status_code == 404
    page = browser.post("/g/tea/connect", form | {"provider": "p"}).text
    assert "export OPENAI_API_KEY=cl_" in page and LOCAL not in page + refused.text
    assert list(Provider.objects.values_list("base_url", "list_prices")) == [(LOCAL, False)]
    with pytest.raises(Forbidden):
        choice = connecting.PresetChoice(PRESETS["openai"], LOCAL)
        connecting.connect(principal_for_user(alice, "tea"), choice, "sk")


def test_the_operators_form(database):
    browser = browser_of(make_user("root", operator=True))
    form, before = {"guild": "tea", "provider": "preset:xai", "base_url": LOCAL}, counts()
    assert "key is missing" in browser.post("/connect", form).text
    assert "a costledger key" in browser.post("/connect", form | {"secret": SOME_KEY}).text
    assert counts() == before
    assert "xai is connected" in browser.post("/connect", form | {"secret": "sk"}).text
    assert not Provider.objects.get().list_prices
    assert "has its address" in browser.post("/g/tea/connect", form | {"provider": "xai"}).text


def test_the_notice_is_of_one_keys_calls_and_keeps_text_as_text(bot):
    browser = browser_of(make_user("alice", "admin"))
    bot.record(call(model="<b>m</b>"))
    assert "Waiting" in browser.get("/g/tea/connect/first-call?key=sdk").text
    notice = browser.get("/g/tea/connect/first-call?key=bot").text
    assert "&lt;b&gt;m" in notice and "unknown cost" in notice
