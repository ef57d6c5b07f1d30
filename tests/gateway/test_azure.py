"""Azure, where a request names a deployment and not a model."""

import openai
import pytest

from attempts.ledger import verification
from costledger.errors import Invalid
from tests.support import provider as act
from tests.support.cast import PROVIDER_SECRET, attempts, command, connect_preset, set_rate
from tests.support.sdks import MESSAGES

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
MINI, FULL = 150 + 60, 2500 + 1000


@pytest.fixture
def azure(server, sandbox, bot):
    connect_preset(sandbox, "azure")
    return openai.AzureOpenAI(
        azure_endpoint=server, api_key=bot.key, api_version="2025-04-01-preview"
    )


def answered_by(azure, sandbox, deployment, model):
    sandbox.script(act.altered(model=model, usage=USAGE))
    azure.chat.completions.create(model=deployment, messages=MESSAGES)
    attempt = attempts()[-1]
    assert attempt.model == deployment
    return attempt.cost_micros, attempt.covered


def test_a_deployment_is_priced_by_the_model_that_answered(azure, sandbox):
    assert answered_by(azure, sandbox, "support", "gpt-4o-2024-08-06") == (FULL, True)
    assert answered_by(azure, sandbox, "gpt-4o", "gpt-4o-mini-2024-07-18") == (MINI, True)
    assert answered_by(azure, sandbox, "gpt-4o", "unheard-of") == (FULL, False)
    seen = sandbox.seen[0].request
    assert (
        seen.path_qs
        == "/openai/deployments/support/chat/completions?api-version=2025-04-01-preview"
    )
    assert seen.headers["api-key"] == PROVIDER_SECRET and "authorization" not in seen.headers


def test_an_alias_comes_before_the_model_that_answered(azure, sandbox):
    command("provider", "alias", "azure", "support", "gpt-4o-mini")
    assert command("provider", "alias", "azure") == "support\tgpt-4o-mini\n"
    assert answered_by(azure, sandbox, "support", "gpt-4o") == (MINI, True)
    set_rate(model="gpt-4o-mini", outputPerMillion="2")
    assert answered_by(azure, sandbox, "support", "gpt-4o") == (1200, True)
    command("provider", "alias", "azure", "support", "--remove")
    assert answered_by(azure, sandbox, "support", "gpt-4o") == (FULL, True)
    assert verification.verify("tea") == []


def test_a_budget_needs_the_alias_and_says_so(azure, sandbox, admin):
    admin.put("/limits", currency="USD", dailyBudget="5")
    with pytest.raises(openai.PermissionDeniedError, match="provider alias"):
        answered_by(azure, sandbox, "support", "gpt-4o")
    command("provider", "alias", "azure", "support", "gpt-4o")
    assert answered_by(azure, sandbox, "support", "gpt-4o") == (FULL, True)


def test_a_response_names_its_model_in_a_header(azure, server, sandbox, bot):
    reply = {"model": "support", "output": [], "usage": USAGE}
    sandbox.script(*[act.reply(reply, **{"x-ms-served-model": "gpt-4o"})] * 2)
    for sdk in (azure, openai.OpenAI(base_url=f"{server}/openai/v1", api_key=bot.key)):
        sdk.responses.create(model="support", input="Hi")
    assert [each.request.path for each in sandbox.seen] == [
        "/openai/responses",
        "/openai/v1/responses",
    ]
    assert [(each.served_model, each.cost_micros) for each in attempts()] == [("gpt-4o", FULL)] * 2


def test_a_streams_opening_chunk_is_not_taken_for_its_usage(azure, sandbox):
    opening = {"id": "", "model": "", "choices": [], "prompt_filter_results": []}
    word = {"model": "gpt-4o", "choices": [{"delta": {"content": "A"}, "finish_reason": "stop"}]}
    sandbox.script(act.stream(opening, word, {"choices": [], "usage": USAGE}, b"data: [DONE]\n\n"))
    assert (
        len(list(azure.chat.completions.create(model="support", messages=MESSAGES, stream=True)))
        == 2
    )
    assert attempts()[0].cost_micros == FULL


def test_an_old_version_is_sent_no_stream_options(azure, sandbox):
    old = azure.with_options(api_version="2024-06-01")
    list(old.chat.completions.create(model="gpt-4o", messages=MESSAGES, stream=True))
    assert "stream_options" not in sandbox.seen[0].payload and attempts()[0].cost_micros is None


def test_its_address_must_be_given(database):
    with pytest.raises(Invalid, match="no usual address"):
        command("provider", "add", "azure", "--preset", "azure")
