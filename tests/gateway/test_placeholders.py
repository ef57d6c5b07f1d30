"""Zeros that stand for no count are unknown, and never replace a count. Costs are in millionths."""

import pytest

from attempts.protocols.anthropic import MESSAGES
from attempts.protocols.jev import SYSTEM_ONE
from attempts.protocols.openai.routes import CHAT, EMBEDDINGS, RESPONSES
from tests.gateway.test_coverage import (
    FULL,
    IN_CHAT,
    IN_OUT,
    REFUSED,
    STOP,
    TOKENS,
    WORD,
    ZEROS,
    chat,
    message,
    priced,
)
from tests.support import provider as act
from tests.support.cast import attempts, set_rate
from tests.support.replies import DONE, complete, streamed

NOTHING = {"input_tokens": 0, "output_tokens": 0}
ONLY_IN = {"prompt_tokens": 1000, "completion_tokens": 0, "total_tokens": 1000}
ONLY_OUT = {"prompt_tokens": 0, "completion_tokens": 100, "total_tokens": 100}
ERROR = {"error": {"code": 502}}
FIRST = {"input_tokens": 1000, "output_tokens": 1}


def alone(usage):
    return {"choices": [], "usage": usage}


def chat_stream(at_stop, afterwards):
    return streamed(CHAT, WORD, STOP | {"usage": at_stop}, alone(afterwards), DONE)


def written(first, *outputs, stop_reason="end_turn"):
    stop = {"type": "message_delta", "delta": {"stop_reason": stop_reason}}
    return streamed(
        MESSAGES,
        {"type": "message_start", "message": {"usage": first}},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "hi"}},
        *(stop | {"usage": {"output_tokens": count}} for count in outputs),
        {"type": "message_stop"},
    )


def responses_stream(early, last):
    return streamed(
        RESPONSES,
        {"type": "response.in_progress", "response": {"usage": early}},
        {"type": "response.completed", "response": {"usage": last}},
    )


UNKNOWN = {
    "chat": chat(ZEROS),
    "a search model": chat(ZEROS, asked={"model": "gpt-5-search-api"}),
    "responses": complete(RESPONSES, NOTHING),
    "messages": complete(MESSAGES, NOTHING),
    "embeddings": complete(EMBEDDINGS, ZEROS),
    "a chat stream": chat_stream(ZEROS, ZEROS),
    "a responses stream": responses_stream(None, NOTHING),
    "a messages stream": written(NOTHING, 0),
    "output alone": written(NOTHING, 100),
    "an error in a 200": chat(ZEROS, **ERROR),
    "an error midway": streamed(CHAT, WORD, ERROR | {"usage": ZEROS | {"cost": 0}}, DONE),
    "a hang-up": streamed(CHAT, alone(ZEROS)),
    "a cost of nothing on the way": streamed(
        CHAT, WORD | {"usage": ZEROS | {"cost": 0}}, WORD, STOP, DONE
    ),
}


@pytest.mark.parametrize("completion", UNKNOWN.values(), ids=UNKNOWN)
def test_no_input_is_no_count(completion):
    cost, gaps = priced(completion, FULL)
    assert (cost, completion.usage.input_tokens, "No usable count" in gaps) == (None, None, True)


CACHED = IN_CHAT | {"prompt_tokens_details": {"cached_tokens": 800}}
COVERED = {
    "a router's cache hit": (chat(ZEROS | {"cost": 0}), 0),
    "no input, at the stated cost": (chat(ONLY_OUT | {"cost": 0.0015}), 1500),
    "an HTTP error": (complete(CHAT, ZEROS, status=400), 0),
    "Jev": (complete(SYSTEM_ONE, NOTHING), 0),
    "a free refusal": (complete(MESSAGES, NOTHING, stop_reason="refusal"), 0),
    "only a compaction": (
        message(NOTHING | {"iterations": [IN_OUT | {"type": "compaction"}]}),
        4500,
    ),
    "no output after the counts": (chat_stream(IN_CHAT, ONLY_IN), 4500),
    "input, then output": (
        streamed(CHAT, WORD | {"usage": ONLY_IN}, STOP | {"usage": ONLY_OUT}, DONE),
        4500,
    ),
    "a total of placeholders": (
        chat_stream(IN_CHAT | {"total_tokens": 1150, "reasoning_tokens": 50}, ONLY_IN),
        5250,
    ),
    "cache reads, then none": (chat_stream(CACHED, IN_CHAT), 2340),
    "cache reads, then zero": (
        chat_stream(CACHED, IN_CHAT | {"prompt_tokens_details": {"cached_tokens": 0}}),
        2340,
    ),
    "cache reads in the choice": (
        streamed(
            CHAT, {"choices": [{"finish_reason": "stop", "usage": CACHED}]}, alone(IN_CHAT), DONE
        ),
        2340,
    ),
    "a tier in early usage": (
        streamed(
            CHAT, WORD | {"usage": ZEROS | {"service_tier": "flex"}}, STOP, alone(IN_CHAT), DONE
        ),
        2250,
    ),
    "input, then output, in responses": (
        responses_stream(NOTHING | {"input_tokens": 1000}, NOTHING | {"output_tokens": 100}),
        4500,
    ),
    "a refusal partway": (written(FIRST, 100, 0, stop_reason="refusal"), 4500),
}


@pytest.mark.parametrize(("completion", "cost"), COVERED.values(), ids=COVERED)
def test_real_counts_and_real_zeros_stand(completion, cost):
    assert priced(completion, FULL) == (cost, "")


SEARCHED = {"output_tokens": 0, "server_tool_use": {"web_search_requests": 3}}
PARTIAL = {
    "input, then a hang-up": (streamed(CHAT, alone(ONLY_IN)), 3000, "before its final"),
    "input with an error": (
        streamed(CHAT, WORD, ERROR | {"usage": ONLY_IN}),
        3000,
        "before its final",
    ),
    "a running total, then no output": (
        streamed(CHAT, WORD | {"usage": IN_CHAT}, WORD, STOP, alone(ONLY_IN), DONE),
        4500,
        "before its final",
    ),
    "a running total, then zeros": (responses_stream(IN_OUT, NOTHING), 4500, "before its final"),
    "text, and a last count of zero": (written(FIRST, 0), 3000, "output tokens is unknown"),
    "text, then a refusal": (
        written(FIRST, 0, stop_reason="refusal"),
        3000,
        "output tokens is unknown",
    ),
    "a refusal that holds text": (message(**REFUSED, content=[{"type": "text"}]), 3000, "refused"),
    "a refusal after searches": (message(SEARCHED, stop_reason="refusal"), 33_000, "refused"),
}


@pytest.mark.parametrize(("completion", "cost", "gap"), PARTIAL.values(), ids=PARTIAL)
def test_what_is_known_is_charged_and_the_rest_is_a_gap(completion, cost, gap):
    charged, gaps = priced(completion, FULL)
    assert (charged, gap in gaps) == (cost, True)


@pytest.mark.parametrize(
    ("reply", "fields", "is_held"),
    [
        (act.altered(usage=ZEROS), {}, True),
        (act.altered(usage=ZEROS, **ERROR), {}, True),
        (act.altered(usage=dict.fromkeys("abcdefghijkl", 1), **ERROR), {}, True),
        (act.stream(WORD, ERROR | {"usage": ZEROS}, DONE), {"stream": True}, True),
        (act.stream(alone(ZEROS), act.hang_up), {"stream": True}, True),
        (act.reply(ERROR, 400), {"service_tier": "bad tier"}, False),
        (act.reply(ERROR, 500), {"service_tier": "bad tier"}, False),
        (act.reply(ERROR | {"model": "big"}, 500), {"models": ["m", "big"]}, False),
    ],
)
def test_with_no_usage_a_hold_stays_unless_the_call_was_turned_away(
    sdks, provider, admin, reply, fields, is_held
):
    set_rate(**TOKENS)
    set_rate(model="big", **TOKENS)
    admin.put("/limits", currency="USD", dailyBudget="5")
    provider.script(reply)
    sdks.post(**fields)
    [attempt] = attempts()
    assert (attempt.cost_micros, attempt.hold_micros > 0) == (None, is_held)


def test_a_stated_cost_stands_beside_zeros_and_after_the_counts():
    for completion in (chat(ZEROS | {"cost": 0.5}), chat_stream(IN_CHAT, {"cost": 0.5})):
        assert priced(completion) == (500_000, "")


def test_a_cost_so_far_does_not_outlive_its_counts():
    so_far = IN_CHAT | {"completion_tokens": 1, "estimated_cost": 0.002}
    assert priced(chat_stream(so_far, IN_CHAT)) == (4500, "")
