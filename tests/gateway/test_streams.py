from itertools import pairwise

import anthropic
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attempts.protocols.anthropic import MESSAGES
from attempts.protocols.openai.routes import CHAT, RESPONSES
from pricing.usage import Usage
from tests.support import provider as act
from tests.support.cast import attempts, ends_an_attempt, failing_commits, set_rate, wait_for
from tests.support.replies import DONE, stream_of, wire_form

USAGE = {"prompt_tokens": 900, "completion_tokens": 70}
WORD = {"model": "m-1", "choices": [{"index": 0, "delta": {"content": "hi"}}], "usage": None}
STOP = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
TOTAL = {"choices": [], "usage": USAGE}
RUNNING = WORD | {"usage": {"prompt_tokens": 900, "completion_tokens": 1}}
START = {
    "type": "message_start",
    "message": {"usage": {"input_tokens": 9, "cache_read_input_tokens": 1, "output_tokens": 1}},
}
DELTA = {"type": "message_delta", "usage": {"input_tokens": None, "output_tokens": 70}}
FINAL = {"response": {"usage": {"input_tokens": 900, "output_tokens": 70}}}

STREAMS = {
    "chat": lambda sdks: sdks.chat(stream=True),
    "responses": lambda sdks: sdks.openai.responses.create(model="m", input="Hi", stream=True),
    "messages": lambda sdks: sdks.message(stream=True),
}
each_stream = pytest.mark.parametrize("start", STREAMS.values(), ids=STREAMS)


@pytest.mark.parametrize(
    ("endpoint", "pieces", "outcome", "counts"),
    [
        pytest.param(CHAT, [WORD, STOP, TOTAL, DONE], "success", (900, 70), id="OpenAI"),
        pytest.param(
            CHAT, [RUNNING, RUNNING, STOP, TOTAL, DONE], "success", (900, 70), id="vLLM totals"
        ),
        pytest.param(
            CHAT, [WORD, {"error": {"code": 500}}, DONE], "failure", (None, None), id="vLLM error"
        ),
        pytest.param(
            CHAT,
            [b": PROCESSING\n\n", WORD, STOP, TOTAL, DONE],
            "success",
            (900, 70),
            id="OpenRouter",
        ),
        pytest.param(
            CHAT,
            [WORD, {"error": {"code": 502}}, TOTAL, DONE],
            "failure",
            (900, 70),
            id="error, usage",
        ),
        pytest.param(
            CHAT,
            [b"\n\n", WORD, STOP | {"usage": USAGE}, DONE],
            "success",
            (900, 70),
            id="DeepSeek",
        ),
        pytest.param(
            CHAT,
            [{"choices": [{"finish_reason": "aborted"}], "usage": USAGE}, DONE],
            "failure",
            (900, 70),
            id="aborted",
        ),
        pytest.param(
            CHAT,
            [STOP | {"x_groq": {"usage": USAGE}}, TOTAL, DONE],
            "success",
            (900, 70),
            id="Groq twice",
        ),
        pytest.param(
            CHAT, [STOP | {"x_groq": {"usage": USAGE}}, DONE], "success", (900, 70), id="Groq"
        ),
        pytest.param(
            CHAT, [WORD | {"x_groq": {"error": "over"}}], "failure", (None, None), id="Groq error"
        ),
        pytest.param(
            CHAT,
            [RUNNING, STOP | {"usage": USAGE | {"total_tokens": 1000}}],
            "success",
            (900, 100),
            id="Gemini",
        ),
        pytest.param(CHAT, [WORD, STOP, DONE], "success", (None, None), id="no usage"),
        pytest.param(CHAT, [WORD, DONE], "uncertain", (None, None), id="DONE proves nothing"),
        pytest.param(
            CHAT,
            [WORD, STOP, TOTAL, b"data: [DONE]"],
            "success",
            (900, 70),
            id="no last blank line",
        ),
        pytest.param(RESPONSES, [FINAL | {"type": "response.completed"}], "success", (900, 70)),
        pytest.param(RESPONSES, [FINAL | {"type": "response.incomplete"}], "success", (900, 70)),
        pytest.param(
            RESPONSES,
            [{"type": "error"}, FINAL | {"type": "response.failed"}],
            "failure",
            (900, 70),
        ),
        pytest.param(
            RESPONSES, [{"type": "response.created", "response": {}}], "uncertain", (None, None)
        ),
        pytest.param(MESSAGES, [START, DELTA, {"type": "message_stop"}], "success", (10, 70)),
        pytest.param(MESSAGES, [START], "uncertain", (10, None)),
        pytest.param(MESSAGES, [START, {"type": "error"}], "failure", (10, None)),
    ],
)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_each_servers_variant(endpoint, pieces, outcome, counts, newline):
    reader, sent = stream_of(endpoint), wire_form(pieces).replace(b"\n", newline)
    passed = reader.feed(sent) + reader.close()
    ended = reader.completion("")
    assert (ended.outcome, ended.usage.input_tokens, ended.usage.output_tokens) == (
        outcome,
        *counts,
    )
    assert passed + reader.held == sent


@given(st.lists(st.integers(0, 400)), st.sampled_from([b"\n", b"\r\n"]))
def test_where_the_network_cuts_a_stream_changes_nothing(cuts, newline):
    sent = wire_form([WORD, STOP, TOTAL, DONE]).replace(b"\n", newline)
    reader, edges = stream_of(CHAT, stream=True), [0, *sorted(cuts), len(sent)]
    passed = b"".join(reader.feed(sent[a:b]) for a, b in pairwise(edges))
    assert passed == wire_form([WORD, STOP]).replace(b"\n", newline)
    assert reader.completion("").usage == Usage(900, 70)


@each_stream
def test_official_sdks_stream(sdks, provider, start):
    set_rate(outputPerMillion="2")
    assert len(list(start(sdks))) > 3
    [entry] = attempts()
    assert (entry.outcome, entry.output_tokens, entry.covered) == ("success", 20, True)


@pytest.mark.parametrize(
    ("kind", "first"),
    [("chat", WORD), ("responses", {"type": "response.created"}), ("messages", START)],
)
def test_the_first_chunk_arrives_before_the_provider_sends_the_second(sdks, provider, kind, first):
    provider.script(act.stream(first, gate := act.Gate(), DONE))
    with STREAMS[kind](sdks) as stream:
        assert next(stream)
        assert attempts()[0].outcome == "dispatching"
        assert "x-costledger-attempt-id" in stream.response.headers
        gate.open()
    wait_for(lambda: not attempts()[0].is_pending)


def test_the_usage_chunk_goes_only_to_a_client_that_asked(sdks, provider):
    assert all(chunk.choices for chunk in sdks.chat(stream=True))
    assert provider.seen[0].payload["stream_options"] == {"include_usage": True}
    *_, last = sdks.chat(stream=True, stream_options={"include_usage": True})
    assert last.usage.completion_tokens == attempts()[0].output_tokens == 20


@pytest.mark.parametrize(
    ("usage_arrives", "ending"), [(True, ("success", 900)), (False, ("uncertain", None))]
)
def test_the_attempt_ends_after_the_client_has_left(
    sdks, provider, settings, usage_arrives, ending
):
    settings.STREAM_GRACE_SECONDS = 10 if usage_arrives else 0.2
    provider.script(act.stream(WORD, WORD, WORD, gate := act.Gate(), WORD, STOP, TOTAL, DONE))
    with sdks.chat(stream=True) as stream:
        assert len([next(stream) for _ in range(3)]) == 3
    gate.reached.wait()
    if usage_arrives:
        gate.open()
    wait_for(lambda: not attempts()[0].is_pending)
    assert (attempts()[0].outcome, attempts()[0].input_tokens) == ending


def test_a_cut_stream_is_an_error_to_the_client_and_its_running_total_is_partial(sdks, provider):
    set_rate(outputPerMillion="1")
    provider.script(act.stream(RUNNING, act.hang_up))
    with pytest.raises(openai.APIError, match="No whole reply"):
        list(sdks.chat(stream=True))
    assert [(e.outcome, e.cost_micros, e.covered) for e in attempts()] == [
        ("uncertain", 901, False)
    ]


@each_stream
def test_the_last_event_gives_way_to_an_error_if_the_commit_fails(sdks, provider, start):
    errors = (openai.APIError, anthropic.APIError)
    with (
        failing_commits(when=ends_an_attempt),
        pytest.raises(errors, match="not in the ledger yet"),
    ):
        list(start(sdks))
    assert len(provider.seen) == 1


def test_a_client_cannot_end_its_own_gateway_call_for_free(sdks, provider, bot):
    provider.script(act.stream(WORD, gate := act.Gate(), STOP, TOTAL, DONE))
    with sdks.chat(stream=True) as stream:
        attempt = {"id": stream.response.headers["x-costledger-attempt-id"]}
        assert bot.finalize(attempt, None, outcome="failure")["refused"] == "attempt_in_flight"
        gate.open()
        list(stream)
    assert attempts()[0].input_tokens == 900
