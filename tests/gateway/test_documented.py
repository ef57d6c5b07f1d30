"""Runs the examples in docs/sdks.md, and holds the table of routes to the code."""

import re
from pathlib import Path

import pytest

from attempts.protocols import PROTOCOLS
from guilds import providers
from tests.support.cast import attempts, connect_preset

DOCS = Path(__file__).parents[2] / "docs"
SDKS = (DOCS / "sdks.md").read_text()
PRESETS = {
    "OpenAI": "openai",
    "Azure OpenAI": "azure",
    "Anthropic": "anthropic",
    "Gemini": "gemini",
    "Vertex AI": "vertex",
    "Claude on Vertex AI": "vertex",
    "Bedrock": "bedrock",
    "Claude on Bedrock": "bedrock",
    "Jev": "jev",
}
OFFICIAL = re.findall(r"^### (.*)", SDKS.partition("## Frameworks")[0], re.M)


@pytest.fixture
def run_example(server, sandbox, bot, monkeypatch):
    """An SDK that took no notice of its base URL would get no further than the sandbox."""
    variables = {"URL": server, "KEY": bot.key, "https_proxy": sandbox.url}
    for name, value in (variables | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)

    def run_example(heading):
        names = {}
        for each in ("SDKs", heading):
            exec(re.search(rf"# {each}\n.*?```python\n(.*?)```", SDKS, re.S)[1], names)
        return names

    return run_example


@pytest.mark.parametrize("heading", OFFICIAL)
def test_an_official_sdks_example_makes_a_priced_call(run_example, sandbox, admin, heading):
    connect_preset(sandbox, preset := PRESETS[heading])
    providers.set_alias(preset, "support-chat", "gpt-4o-mini", "test")
    admin.put("/limits", currency="USD", dailyBudget="5")
    run_example(heading)
    assert [(each.provider, each.outcome, each.covered) for each in attempts()] == [
        (preset, "success", True)
    ]


def test_realtime_usage_is_priced_and_recorded_once(run_example, sandbox):
    connect_preset(sandbox, "openai")
    cached = {"text_tokens": 100, "audio_tokens": 200}
    heard = {"text_tokens": 400, "audio_tokens": 600, "cached_tokens": 300}
    usage = {
        "input_tokens": 1000,
        "input_token_details": heard | {"cached_tokens_details": cached},
        "output_tokens": 150,
        "output_token_details": {"text_tokens": 50, "audio_tokens": 100},
    }
    record = run_example("Realtime")["record_realtime"]
    for _ in range(2):
        record(
            "tea", "openai", "gpt-realtime", {"id": "resp_1", "status": "completed", "usage": usage}
        )
    micros = 300 * 4 + 400 * 32 + 300 * 0.4 + 50 * 16 + 100 * 64
    assert [(each.cost_micros, each.covered) for each in attempts()] == [(micros, True)]


def test_the_table_of_routes_leaves_out_no_billed_one():
    table = (DOCS / "gateway.md").read_text()
    billed = " ".join(re.findall(r"^\|[^|]*\| Billed \|(.*)", table, re.M))
    for protocol in PROTOCOLS.values():
        for route in protocol.routes:
            if route.action in protocol.endpoints:
                assert route.template.rpartition("}")[2] + "`" in billed


def test_the_sandboxs_stream_suits_the_sdks_helper(sdks):
    with sdks.openai.responses.stream(model="m", input="Hi") as stream:
        assert stream.get_final_response().output_text == "Hello."
