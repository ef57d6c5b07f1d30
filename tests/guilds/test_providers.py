"""Presets, quirks and the default credential."""

import io
import time

import pytest

from attempts.evaluations.models import Evaluation
from attempts.sandbox import answers
from costledger.errors import Refusal
from guilds import providers
from guilds.models import HOUSE, AuditRecord, Credential, Provider
from guilds.presets import PRESETS
from tests.evaluations.conftest import evaluation
from tests.support import provider as act
from tests.support.cast import Api, attempts, browser_of, command, make_user
from tests.support.sdks import Sdks

LOCAL = "http://127.0.0.1:9/v1"


def stored(name="p"):
    provider = Provider.objects.get(name=name)
    return provider.protocol, provider.base_url, provider.preset, provider.list_prices


def default(guild_id="tea", protocol="openai"):
    credential = providers.choose_credential(guild_id, protocol, None, shared=True)
    return credential.provider.name, providers.reveal(credential)


@pytest.fixture
def piping(monkeypatch):
    return lambda text: monkeypatch.setattr("sys.stdin", io.StringIO(text))


@pytest.fixture
def two(guild, sandbox):
    """Added in the opposite order to the guild's credentials, and to the alphabet's."""
    for name in ("a-second", "first"):
        providers.save_provider(name, "openai", sandbox.base_url("openai"), "test", new=True)
    for name in ("first", "a-second"):
        providers.set_credential("tea", name, f"{name}-secret", "test")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--preset anthropic", ("anthropic", "https://api.anthropic.com", "anthropic", True)),
        (f"--preset groq --base-url {LOCAL}/", ("openai", LOCAL, "groq", True)),
        (f"--preset groq --base-url {LOCAL} --no-list-prices", ("openai", LOCAL, "groq", False)),
        ("--preset ollama", ("openai", "http://localhost:11434/v1", "ollama", False)),
        (f"--protocol openai --base-url {LOCAL}", ("openai", LOCAL, "", False)),
    ],
)
def test_adding_a_provider_twice(database, arguments, expected):
    for _ in range(2):
        assert command("provider", "add", "p", *arguments.split()) == ""
    saves = AuditRecord.objects.of(HOUSE).filter(action="provider.saved")
    assert (stored(), saves.count()) == (expected, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Give --preset"),
        ("--protocol openai", "Give --preset"),
        ("--preset opnai", "There are: openai"),
        ("--preset openai --protocol jev", "does not speak jev"),
        ("--preset openai --base-url=", "must start with"),
    ],
)
def test_a_bad_provider_is_not_added(database, arguments, cause):
    with pytest.raises(Refusal, match=cause):
        command("provider", "add", "p", *arguments.split())
    assert not Provider.objects.exists()


def test_presets_are_listed():
    assert [row.split()[0] for row in command("provider", "presets").splitlines()[1:]] == [*PRESETS]


def test_changing_a_provider(database):
    released = ("provider", "add", "p", "--protocol", "openai", "--base-url", LOCAL)
    command(*released)
    assert command("provider", "list") == f"p\topenai\t{LOCAL}\n"
    with pytest.raises(Refusal, match="need a preset"):
        command("provider", "set", "p", "--list-prices")
    for change, expected in (
        ("--preset groq", ("groq", True)),
        ("--no-list-prices", ("groq", False)),
        ("--preset groq", ("groq", False)),
        ("--list-prices", ("groq", True)),
        ("--no-preset", ("", False)),
    ):
        command("provider", "set", "p", *change.split())
        command(*released)
        assert stored() == ("openai", LOCAL, *expected)


def test_the_admins_form_keeps_and_checks_the_preset(database):
    browser = browser_of(make_user("root", operator=True))
    form = {"name": "p", "protocol": "openai", "base_url": LOCAL}
    refused = browser.post("/admin/guilds/provider/add/", form | {"preset": "jev"})
    assert "does not speak openai" in refused.text
    browser.post("/admin/guilds/provider/add/", form | {"preset": "xai", "list_prices": "on"})
    url = f"/admin/guilds/provider/{Provider.objects.get().pk}/change/"
    shown = browser.get(url).context["adminform"].form
    browser.post(url, {field.name: field.value() for field in shown} | {"base_url": f"{LOCAL}2"})
    assert stored() == ("openai", f"{LOCAL}2", "xai", True)
    assert "need a preset" in browser.post(url, {"base_url": LOCAL, "list_prices": "on"}).text


@pytest.mark.parametrize(
    ("url", "refuses"),
    [("https://api.mistral.ai/v1", True), ("https://api.mistral.ai.example/v1", False)],
)
def test_quirks_follow_the_exact_host(url, refuses):
    assert Provider(base_url=url).quirks.refuses_stream_options is refuses


def test_mistrals_stream_passes_unchanged_and_is_metered(server, sandbox, bot):
    url = sandbox.base_url("openai")
    providers.add_from_preset("p", "mistral", "test", base_url=url, list_prices=False)
    providers.set_credential("tea", "p", "secret", "test")
    usage = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
    last = {"choices": [{"delta": {"content": ""}, "finish_reason": "stop"}]}
    for ending in ([last | {"usage": usage}], [last, {"choices": [], "usage": usage}]):
        events = [*map(answers.event, ending), b"data: [DONE]\n\n"]
        sandbox.script(act.stream(*events))
        reply = Sdks(server, bot.key).post(stream=True)
        assert (reply.content, sandbox.seen[-1].body) == (b"".join(events), reply.request.content)
    assert [(each.outcome, each.input_tokens) for each in attempts()] == [("success", 7)] * 2


def test_mistrals_credential_is_tested_with_a_request_that_it_takes(sandbox, admin):
    url = sandbox.base_url("openai")
    providers.add_from_preset("p", "mistral", "test", base_url=url, list_prices=False)
    providers.set_credential("tea", "p", "secret", "test")
    admin.ok("POST", "/credentials/p/test", {"model": "m"})
    assert set(sandbox.seen[0].payload) == {"model", "messages", "max_tokens"}


def test_a_local_server_is_sent_a_key_only_if_it_has_one(server, sandbox, bot, piping):
    command("provider", "add", "p", "--preset", "vllm", "--base-url", sandbox.base_url("openai"))
    for secret, header in (("", None), ("its-own", "Bearer its-own")):
        piping(secret)
        command("credential", "set", "tea", "p")
        time.sleep(0.6)
        Sdks(server, bot.key).chat()
        assert sandbox.seen[-1].request.headers.get("authorization") == header


def test_a_credential_is_neither_empty_nor_our_own_key(two, bot):
    for secret, cause in ((" ", "is empty"), (bot.key, "a costledger key")):
        with pytest.raises(Refusal, match=cause):
            providers.set_credential("tea", "first", secret, "test")


def test_a_running_bot_stays_with_the_first_until_told(two, server, bot, piping):
    sdks = Sdks(server, bot.key)
    providers.set_credential("tea", "first", "replaced", "test")
    sdks.chat()
    piping("")
    command("credential", "set", "tea", "a-second", "--default")
    time.sleep(0.6)
    sdks.chat()
    assert [each.provider for each in attempts()] == ["first", "a-second"]
    assert default() == ("a-second", "a-second-secret")


def test_the_default_moves_back_and_outlives_a_removal(two, piping):
    providers.make_default("tea", "a-second", "test")
    piping("new\n")
    command("credential", "set", "tea", "first", "--default")
    assert default() == ("first", "new")
    providers.remove_credential("tea", "first", "test")
    providers.set_credential("tea", "first", "again", "test")
    assert default()[0] == "a-second"


def test_the_default_needs_a_credential(two, piping):
    piping("")
    with pytest.raises(Refusal, match="is empty"):
        command("credential", "set", "--shared", "first", "--default")


def test_shared_credentials_have_a_default_of_their_own(two, piping):
    for name in ("first", "a-second"):
        providers.set_credential(HOUSE, name, "shared", "test")
    assert default("other") == ("first", "shared")
    piping("")
    command("credential", "set", "--shared", "a-second", "--default")
    assert (default("other")[0], default()[0]) == ("a-second", "first")


def test_an_evaluation_takes_the_default(provider):
    providers.save_provider("another", "jev", provider.url, "test", new=True)
    providers.set_credential("tea", "another", "secret", "test")
    Api.with_new_key("tea", "client").ok("POST", "/evaluations", evaluation())
    assert Evaluation.objects.of("tea").get().provider == "jev"


def test_the_page_shows_and_changes_the_default(two):
    browser = browser_of(make_user("alice", "admin"))
    assert "Make default: a-second" in browser.get("/g/tea/credentials").text
    page = browser.post("/g/tea/credentials", {"default": "a-second"}, follow=True).text
    assert "Make default: first" in page and "will go to first" in page
    assert Credential.objects.of("tea").get(is_default=True).provider.name == "a-second"
