"""Each reply is covered at the right cost, or names its gap. Costs are in millionths."""

import pytest

from attempts.protocols.anthropic import MESSAGES
from attempts.protocols.jev import SYSTEM_ONE
from attempts.protocols.openai.routes import CHAT, EMBEDDINGS, RESPONSES
from attempts.values.costs import cost_of, with_request_fee
from costledger import clock
from tests.pricing.test_tariff import tariff
from tests.support.cast import line
from tests.support.replies import DONE, complete, streamed

TOKENS = {
    "perMillion": "3",
    "outputPerMillion": "15",
    "cacheReadPerMillion": "0.30",
    "cacheWritePerMillion": "3.75",
    "longCacheWritePerMillion": "6",
}
PLAIN = tariff(**TOKENS)
FULL = tariff(
    **TOKENS,
    lines=[
        line("webSearches", "0.01"),
        line("storageSearches", "0.0025"),
        line("socialSearches", "0.005"),
        line("codeExecutions", "0.03"),
        line("images", "0.04"),
        line("audioSeconds", "0.0001"),
        line("inputAudioTokens", "30"),
        *(line("inputTokens", "1.5", serviceTier=tier) for tier in ("flex", "fast")),
        *(line("outputTokens", "7.5", serviceTier=tier) for tier in ("flex", "fast")),
        line("inputTokens", "3.3", region="us"),
        line("outputTokens", "16.5", region="us"),
    ],
)
# 1,000 in and 100 out cost 4,500.
IN_CHAT = {"prompt_tokens": 1000, "completion_tokens": 100}
IN_OUT = {"input_tokens": 1000, "output_tokens": 100}
WORD = {"choices": [{"index": 0, "delta": {"content": "hi"}}]}
STOP = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
ZEROS = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


def priced(completion, rate=PLAIN, endpoint=CHAT):
    ended = with_request_fee(completion, rate)
    cost = cost_of(ended, rate, "USD", clock.now(), endpoint.billing)
    return cost.micros, " ".join(cost.gaps)


def chat(usage=(), **fields):
    return complete(CHAT, IN_CHAT | dict(usage), **fields)


def message(usage=(), **fields):
    return complete(MESSAGES, IN_OUT | dict(usage), **fields)


def response(*output, usage=(), **fields):
    return complete(RESPONSES, IN_OUT | dict(usage), output=output, **fields)


def said(**fields):
    return [{"message": fields}]


def marked(*lifetimes):
    marks = [{"type": "ephemeral"} | ({"ttl": ttl} if ttl else {}) for ttl in lifetimes]
    return {"messages": [{"content": [{"cache_control": mark} for mark in marks]}]}


def messages_stream(first, *deltas, blocks=(), **stop):
    return streamed(
        MESSAGES,
        {"type": "message_start", "message": {"usage": first}},
        *({"type": "content_block_start", "content_block": block} for block in blocks),
        *({"type": "message_delta", "delta": stop, "usage": usage} for usage in deltas),
        {"type": "message_stop"},
    )


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens_details": {"cached_tokens": 800}},
        {"prompt_token_details": {"cached_tokens": 800}},
        {"cached_tokens": 800},
        {"num_cached_tokens": 800, "prompt_tokens_details": {"cached_tokens": 0}},
        {"prompt_cache_hit_tokens": 800, "prompt_cache_miss_tokens": 200},
        {"cache_read_input_tokens": 800, "total_tokens": 1100},
        {"prompt_tokens_details": {"cache_read_input_tokens": 800}},
        {"prompt_tokens": 200, "cache_read_input_tokens": 800},
        {"prompt_tokens": 200, "cache_read_input_tokens": 800, "total_tokens": 1100},
        {
            "prompt_tokens": 200,
            "prompt_tokens_details": {"cached_tokens": 800},
            "total_tokens": 1100,
        },
    ],
)
def test_cache_reads_are_found_wherever_they_sit(usage):
    ended = chat(usage)
    assert (ended.usage.input_tokens, priced(ended)) == (1000, (600 + 240 + 1500, ""))


WRITES = {"prompt_tokens_details": {"cache_write_tokens": 800}}
SEARCH = {"type": "web_search_call", "action": {"type": "search"}}
CITED = said(annotations=[{"type": "url_citation"}])
REFUSED = {"usage": {"output_tokens": 0}, "stop_reason": "refusal"}
START = {"input_tokens": 2000, "cache_read_input_tokens": 50_000, "output_tokens": 1}
NO_INPUT = {"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 100}
GEMINI_CACHE = {"completion_tokens": 20, "cached_tokens": 20_000}
ALL_WRITES = {"cache_creation_input_tokens": 10_000}
NO_SPLIT = {"cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0}}
RAN_CODE = {
    "content": [{"type": "server_tool_use", "name": "code_execution"}],
    "container": {"id": "c"},
}
LATER = {"background_options": {"completion_window": "8h"}}
WEB_PLUGIN = {"plugins": [{"id": "web"}]}

COVERED = {
    "usage in the choice": (complete(CHAT, None, choices=[{"usage": IN_CHAT}]), 4500),
    "usage in a chunk's choice": (
        streamed(CHAT, {"choices": [{"finish_reason": "stop", "usage": IN_CHAT}]}, DONE),
        4500,
    ),
    "reasoning outside the output": (
        chat({"total_tokens": 1150, "completion_tokens_details": {"reasoning_tokens": 50}}),
        5250,
    ),
    "cache and reasoning both outside": (
        chat({"total_tokens": 2150, "cached_tokens": 1000, "reasoning_tokens": 50}),
        5550,
    ),
    "Gemini's thinking": (chat({"total_tokens": 1150}, model="gemini-3-pro"), 5250),
    "Gemini's cache outside its input": (
        chat(GEMINI_CACHE | {"prompt_tokens": 30_000, "total_tokens": 50_020}, model="gemini"),
        96_300,
    ),
    "Gemini's cache, larger than its input": (
        chat(GEMINI_CACHE | {"prompt_tokens": 400, "total_tokens": 20_420}, model="gemini"),
        7500,
    ),
    "a message in OpenAI's terms": (
        message(IN_CHAT | {"input_tokens": 0, "output_tokens": 0}),
        4500,
    ),
    "a message in both terms": (message(IN_CHAT | {"total_tokens": 1100}), 4500),
    "a message stream in both terms": (
        messages_stream(
            IN_CHAT | {"input_tokens": 1000, "completion_tokens": 1}, {"output_tokens": 100}
        ),
        4500,
    ),
    "a message with the cache in its input": (
        message({"cached_tokens": 800, "prompt_tokens": 1000, "total_tokens": 1100}),
        2340,
    ),
    "a message with the cache in its prompt": (
        message({"input_tokens": 200, "cache_read_input_tokens": 800, "prompt_tokens": 1000}),
        2340,
    ),
    "a message that is all cache": (
        message({"input_tokens": 0, "cache_read_input_tokens": 1000, "prompt_tokens": 1000}),
        1800,
    ),
    "a message with the cache outside its total": (
        message({"cache_read_input_tokens": 800, "total_tokens": 1100}),
        4740,
    ),
    "a message's writes": (message(ALL_WRITES), 42_000),
    "a message's writes for an hour": (message(ALL_WRITES, asked=marked("1h")), 64_500),
    "writes for an hour, split as zeros": (
        message(ALL_WRITES | NO_SPLIT, asked=marked("1h")),
        64_500,
    ),
    "a region that was not granted": (
        message({"inference_geo": "global"}, asked={"inference_geo": "us"}),
        4500,
    ),
    "code beside a newer web tool": (
        message(**RAN_CODE, asked={"tools": [{"type": "web_fetch_20260209"}]}),
        4500,
    ),
    "a shell that the request keeps local": (
        response(
            {"type": "shell_call", "environment": None},
            asked={"tools": [{"type": "shell", "environment": {"type": "local"}}]},
        ),
        4500,
    ),
    "a plugin that is off": (chat(asked={"plugins": [{"id": "web", "enabled": False}]}), 4500),
    "a search that was not made": (
        chat({"server_tool_use": {"web_search_requests": 0}}, asked=WEB_PLUGIN),
        4500,
    ),
    "vLLM's turns": (
        response(
            usage={
                "input_tokens_details": {
                    "input_tokens_per_turn": [1000],
                    "cached_tokens_per_turn": [0],
                },
                "output_tokens_details": {
                    "output_tokens_per_turn": [100],
                    "tool_output_tokens_per_turn": [0],
                },
            }
        ),
        4500,
    ),
    "xAI's context": (response(usage={"context_details": IN_OUT}), 4500),
    "short writes": (chat(WRITES, asked=marked(None, "5m")), 600 + 3000 + 1500),
    "writes for an hour": (chat(WRITES, asked=marked("1h", "1h")), 600 + 4800 + 1500),
    "timings": (
        chat({"queue_time": 0.1, "time_to_first_token": 2, "total_tokens_per_sec": 9}),
        4500,
    ),
    "unknown zeros": (chat({"moon_rocks": 0, "more": {"dust": None, "list": []}}), 4500),
    "an empty tier": (chat(service_tier=""), 4500),
    "the same cost": (chat({"cost": 0.0045, "cost_details": {"upstream_inference_cost": 9}}), 4500),
    "the same cost, in ticks": (chat({"cost_in_usd_ticks": 45_000_000}), 4500),
    "the same cost, on one's own key": (
        chat({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.0045}}),
        4500,
    ),
    "zeros after the counts": (
        streamed(CHAT, WORD, STOP | {"usage": IN_CHAT}, {"choices": [], "usage": ZEROS}, DONE),
        4500,
    ),
    "zeros in a delta": (messages_stream(START, NO_INPUT), 22_500),
    "zeros in a second delta": (messages_stream(IN_OUT, IN_OUT, {"output_tokens": 0}), 4500),
    "a real zero": (
        messages_stream({"input_tokens": 90_000}, NO_INPUT | {"cache_read_input_tokens": 90_000}),
        28_500,
    ),
    "a free refusal": (message(**REFUSED), 0),
    "a free refusal, streamed": (
        messages_stream(START, {"output_tokens": 0}, stop_reason="refusal"),
        0,
    ),
    "a billed refusal": (message(**REFUSED, stop_details={"category": "bio"}), 3000),
    "a refusal after output": (message(stop_reason="refusal"), 4500),
    "a compaction": (message({"iterations": [IN_OUT | {"type": "compaction"}]}), 9000),
    "a fetch": (message({"server_tool_use": {"web_fetch_requests": 2}}), 4500),
    "free items": (
        response(
            {"type": "function_call"},
            {"type": "shell_call", "environment": {"type": "local"}},
            SEARCH | {"action": {"type": "open_page"}},
        ),
        4500,
    ),
}


@pytest.mark.parametrize(("completion", "cost"), COVERED.values(), ids=COVERED)
def test_covered_by_token_prices(completion, cost):
    assert (completion.outcome, priced(completion)) == ("success", (cost, ""))


NEEDS_A_LINE = {
    "a search model": (chat(asked={"model": "gpt-5-search-api"}), 14_500, "web searches"),
    "search options": (
        chat(asked={"web_search_options": {}}, choices=CITED),
        14_500,
        "web searches",
    ),
    "a router's searches": (
        chat({"server_tool_use_details": {"web_search_requests": 2, "tool_calls_executed": 2}}),
        24_500,
        "web searches",
    ),
    "Groq's tools": (
        chat(choices=said(executed_tools=[{"type": "search"}, {"type": "python"}])),
        44_500,
        "code executions",
    ),
    "Groq's tools, each streamed twice": (
        streamed(
            CHAT,
            *[{"choices": [{"delta": {"executed_tools": [{"type": "search", "index": 0}]}}]}] * 2,
            STOP | {"x_groq": {"usage": IN_CHAT}},
            DONE,
        ),
        14_500,
        "web searches",
    ),
    "xAI's tools": (
        response(usage={"server_side_tool_usage_details": {"x_search_calls": 2}}),
        14_500,
        "social searches",
    ),
    "audio tokens": (chat({"prompt_tokens_details": {"audio_tokens": 100}}), 7200, "audio tokens"),
    "audio seconds": (chat({"prompt_audio_seconds": 12}), 5700, "audio seconds"),
    "a tier": (chat(service_tier="flex"), 2250, "flex"),
    "a tier inside usage": (chat({"service_tier": "flex"}), 2250, "flex"),
    "a tier that only the request names": (chat(asked={"service_tier": "flex"}), 2250, "flex"),
    "a tier in an early chunk": (
        streamed(CHAT, WORD | {"service_tier": "flex"}, STOP, {"usage": IN_CHAT}, DONE),
        2250,
        "flex",
    ),
    "speed": (message({"speed": "fast", "service_tier": "standard"}), 2250, "fast"),
    "a region": (message({"inference_geo": "us"}), 4950, "region us"),
    "a region that only the request names": (
        message(asked={"inference_geo": "us"}),
        4950,
        "region us",
    ),
    "code beside an older web tool": (
        message(**RAN_CODE, asked={"tools": [{"type": "web_search_20250305"}]}),
        34_500,
        "code executions",
    ),
    "Anthropic's search": (message({"server_tool_use": {"web_search_requests": 3}}), 34_500, "web"),
    "Anthropic's container": (
        messages_stream(
            IN_OUT, IN_OUT, blocks=[{"type": "server_tool_use", "name": "bash_code_execution"}]
        ),
        34_500,
        "code executions",
    ),
    "searches listed": (response(SEARCH, SEARCH), 24_500, "web searches"),
    "searches counted": (
        response(SEARCH, tool_usage={"web_search": {"num_requests": 3}}),
        34_500,
        "web",
    ),
    "a file search": (response({"type": "file_search_call"}), 7000, "file searches"),
    "a hosted shell": (response({"type": "shell_call"}), 34_500, "code executions"),
    "an image": (response({"type": "image_generation_call"}), 44_500, "images"),
    "items left out of the last event": (
        streamed(
            RESPONSES,
            {"type": "response.output_item.done", "item": SEARCH},
            {"type": "response.completed", "response": {"usage": IN_OUT, "output": []}},
        ),
        14_500,
        "web searches",
    ),
}


@pytest.mark.parametrize(("completion", "cost", "gap"), NEEDS_A_LINE.values(), ids=NEEDS_A_LINE)
def test_a_charge_beyond_tokens_is_a_gap_until_a_line_prices_it(completion, cost, gap):
    assert gap in priced(completion)[1]
    assert priced(completion, FULL) == (cost, "")


def test_perplexitys_fees():
    extras = {"citation_tokens": 12_000, "num_search_queries": 20, "reasoning_tokens": 60}
    ended = chat(extras | {"total_tokens": 1100, "search_context_size": "low"}, citations=["x"])
    assert all(unit in priced(ended)[1] for unit in ("citation tokens", "web searches", "requests"))
    lines = [
        line("outputCitationTokens", "2"),
        line("reasoningTokens", "3"),
        line("webSearches", "5", per=1000),
        line("requests", "0.006"),
    ]
    assert priced(ended, tariff(**TOKENS, lines=lines)) == (4500 + 24_000 + 180 + 106_000, "")


GAPS = {
    **{
        f"an unknown field on {endpoint.name}": (
            complete(endpoint, IN_OUT | {"extra": {"moon_rocks": 2}}),
            "reported extra.moon_rocks",
        )
        for endpoint in (SYSTEM_ONE, CHAT, RESPONSES, EMBEDDINGS, MESSAGES)
    },
    "a garbled count": (chat({"cached_tokens": "3"}), "cached_tokens is not a usable count"),
    "two counts that differ": (chat({"cached_tokens": 3, "num_cached_tokens": 4}), "contradicts"),
    "an unexplained total": (chat({"total_tokens": 21_100}), "more than its parts explain"),
    "cache that may lie outside": (chat({"cache_read_input_tokens": 5}), "includes the cached"),
    "writes of two lifetimes": (chat(WRITES, asked=marked("1h", None)), "long-lived"),
    "usage for each of two choices": (
        complete(CHAT, None, asked={"n": 2}, choices=[{"usage": IN_CHAT}] * 2),
        "choices.usage",
    ),
    "parts of a cost, with no total": (chat({"cost": {"request_cost": 0.005}}), "reported cost"),
    "a message's total": (message({"total_tokens": 21_100}), "more than its parts explain"),
    "a message's larger prompt": (message({"prompt_tokens": 5000}), "prompt_tokens is not"),
    "a message's cache, in or out": (message({"cached_tokens": 800}), "includes the cached"),
    "a message's writes of two lifetimes": (
        message(ALL_WRITES, asked=marked("1h", None)),
        "long-lived",
    ),
    "an embedding's total": (
        complete(EMBEDDINGS, {"prompt_tokens": 10, "total_tokens": 5000}),
        "total_tokens is not",
    ),
    "a search plugin": (chat(asked=WEB_PLUGIN), "may have searched"),
    "a search plugin on a message": (message(asked=WEB_PLUGIN), "may have searched"),
    "an online variant": (chat(asked={"model": "m:online"}), "may have searched"),
    "search enabled": (response(asked={"enable_search": True}), "may have searched"),
    "a completion window": (response(**LATER), "completion_window"),
    "a completion window asked for": (response(asked=LATER), "completion_window"),
    "sources": (chat(choices=CITED), "does not say how often"),
    "a tool of Groq's": (chat(choices=said(executed_tools=[{"type": "visit"}])), "ran visit"),
    "a router's tool": (
        chat({"server_tool_use_details": {"tool_calls_executed": 1}}),
        "server_tools",
    ),
    "an unknown item": (response({"type": "teleport_call"}), "ran teleport_call"),
    "an unknown tier": (chat(service_tier="turbo"), "turbo service tier"),
    "an idle container": (message(container={"id": "c"}), "for how long"),
    "an unknown step": (message({"iterations": [{"type": "dream"}]}), "iterations.dream"),
    "a new kind of refusal": (message(**REFUSED, stop_details={"category": "new"}), "refused"),
    "a running total": (
        streamed(CHAT, WORD | {"usage": IN_CHAT}, WORD, STOP, DONE),
        "before its final",
    ),
    "an error after a running total": (
        streamed(CHAT, WORD | {"usage": IN_CHAT}, {"error": {"code": 500}}, DONE),
        "before its final",
    ),
    "only zeros on the way": (
        streamed(CHAT, WORD | {"usage": ZEROS}, WORD, STOP, DONE),
        "No usable",
    ),
}


@pytest.mark.parametrize(("completion", "gap"), GAPS.values(), ids=GAPS)
def test_what_is_not_understood_is_a_named_gap_whatever_the_rate(completion, gap):
    assert gap in priced(completion, FULL)[1]


def test_an_embeddings_total_is_its_input():
    assert priced(complete(EMBEDDINGS, {"total_tokens": 5000}), endpoint=EMBEDDINGS) == (15_000, "")


@pytest.mark.parametrize("reason", ["error", "abort"])
def test_a_finish_in_error_is_a_failure_whose_usage_counts(reason):
    choices = [{"finish_reason": reason}]
    for ended in (
        chat(choices=choices),
        streamed(CHAT, {"choices": choices, "usage": IN_CHAT}, DONE),
    ):
        assert (ended.outcome, priced(ended)) == ("failure", (4500, ""))


def test_a_gap_keeps_none_of_a_providers_prose():
    [gap] = chat({"<b>the user said</b> " * 50: 1}).gaps
    assert len(gap) < 100 and " " not in gap and "<" not in gap
