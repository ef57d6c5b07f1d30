import json

import pytest

from attempts.protocols import replies
from attempts.protocols.bounds import OVERHEAD_TOKENS, max_input_tokens, refers_elsewhere
from attempts.protocols.endpoints import CHAT, EMBEDDINGS, MESSAGES, RESPONSES, SYSTEM_ONE
from attempts.protocols.jev import MAX_IMAGE_TOKENS, answers_are_valid
from pricing.tariff import Usage

INPUT_FIELDS = [
    (SYSTEM_ONE, "input_tokens"),
    (CHAT, "prompt_tokens"),
    (RESPONSES, "input_tokens"),
    (EMBEDDINGS, "prompt_tokens"),
    (MESSAGES, "input_tokens"),
]


def complete(endpoint, usage, status=200, **fields):
    body = {endpoint.answer_field: [], "usage": usage} | fields
    return replies.complete(endpoint, status, json.dumps(body).encode())


@pytest.mark.parametrize(("endpoint", "field"), INPUT_FIELDS)
def test_only_an_integer_in_range_is_a_count(endpoint, field):
    for bad in (None, -1, 1.5, 5.0, True, "5", 2**53, 2**70, [5], {}):
        assert complete(endpoint, {field: bad}).usage.input_tokens is None
    for missing in ({}, None, "many", [1]):
        assert complete(endpoint, missing).usage == Usage()
    for good in (0, 2**53 - 1):
        assert complete(endpoint, {field: good}).usage.input_tokens == good


@pytest.mark.parametrize(("endpoint", "field"), INPUT_FIELDS)
def test_usage_counts_on_an_error_and_beside_a_bad_answer(endpoint, field):
    for ended, error in [
        (complete(endpoint, {field: 7}, status=500), "http_500"),
        (complete(endpoint, {field: 7}, **{endpoint.answer_field: None}), "invalid_response"),
        (complete(endpoint, {field: 7}, error={"code": 502}), "provider_error"),
    ]:
        assert (ended.outcome, ended.error, ended.usage.input_tokens) == ("failure", error, 7)


def test_a_number_too_large_to_parse_hides_nothing_else():
    body = b'{"choices": [1e999], "usage": {"prompt_tokens": 3, "cost": 1e999}}'
    assert replies.complete(CHAT, 200, body).usage.input_tokens == 3


def test_anthropics_cache_counts_are_added_to_its_input():
    usage = {
        "input_tokens": 40,
        "cache_read_input_tokens": 2000,
        "cache_creation_input_tokens": 300,
        "cache_creation": {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200},
        "output_tokens": 150,
        "output_tokens_details": {"thinking_tokens": 60},
    }
    assert complete(MESSAGES, usage).usage == Usage(2340, 150, 2000, 100, 200, 60)


def test_openais_cache_counts_are_within_its_input():
    details = {
        "cached_tokens": 10,
        "cache_write_tokens": 30,
        "cache_write_tokens_details": {"ttl_12h_tokens": 20},
    }
    usage = {"input_tokens": 100, "output_tokens": 5, "input_tokens_details": details}
    assert complete(RESPONSES, usage).usage == Usage(100, 5, 10, 10, 20)


@pytest.mark.parametrize(
    ("endpoint", "usage", "fields"),
    [
        (CHAT, {"prompt_tokens_details": {"audio_tokens": 3}}, {}),
        (CHAT, {"prompt_tokens_details": {"cached_tokens": "3"}}, {}),
        (CHAT, {}, {"service_tier": "priority"}),
        (RESPONSES, {}, {"output": [{"type": "web_search_call"}]}),
        (MESSAGES, {"server_tool_use": {"web_search_requests": 1}}, {}),
        (MESSAGES, {"speed": "fast"}, {}),
    ],
)
def test_what_a_rate_cannot_express_is_flagged(endpoint, usage, fields):
    assert complete(endpoint, usage, **fields).billed_beyond_usage


def test_all_recorded_usage_bodies(samples):
    endpoints = {endpoint.name: endpoint for endpoint in (CHAT, RESPONSES, MESSAGES)}
    cases = json.loads((samples / "usage-bodies.json").read_text())
    for case in cases:
        usage, beyond = endpoints[case["endpoint"]].read_usage(given := case["usage"])
        expected, reason = case["expected"], case.get("undercounts", "")
        if "vendor's own name" in reason:
            expected["cacheReadTokens"] = given["num_cached_tokens"]
        elif "thinking" in reason:
            expected["outputTokens"] = given["total_tokens"] - given["prompt_tokens"]
        for step in given.get("iterations", ()):
            if step["type"] == "compaction":
                expected["inputTokens"] += (
                    step["input_tokens"] + step["cache_creation_input_tokens"]
                )
                expected["cacheWriteTokens"] += step["cache_creation_input_tokens"]
                expected["outputTokens"] += step["output_tokens"]
            assert beyond or step["type"] != "advisor_message"
        assert expected == {
            "inputTokens": usage.input_tokens,
            "outputTokens": usage.output_tokens,
            "cacheReadTokens": usage.cache_read_tokens or 0,
            "cacheWriteTokens": (usage.cache_write_tokens or 0)
            + (usage.long_cache_write_tokens or 0),
        }
    assert len(cases) == 362


NOUL = {"type": "noul"}
CHOICE = {"type": "choice", "criteria": {"ad": None, "chat": None}}
SCORE = {"type": "score", "criteria": ["None", "Grave"]}
CHOSEN = {
    "type": "choice",
    "choice": "ad",
    "confidence": 0.8,
    "probabilities": {"ad": 0.9, "chat": 0.1},
}
SCORED = {"type": "score", "score": 0.4, "confidence": 1, "probabilities": {"0": 0.6, "1": 0.4}}


@pytest.mark.parametrize(
    ("question", "good", "spoiled"),
    [
        *[(NOUL, NOUL | {"noul": 0}, {"noul": bad}) for bad in (7, -0.1, True, "1", None)],
        (NOUL, NOUL | {"noul": 1}, {"type": "score"}),
        (CHOICE, CHOSEN, {"choice": "other"}),
        (CHOICE, CHOSEN, {"probabilities": {"ad": 2}}),
        (SCORE, SCORED, {"score": 1.1}),
        (SCORE, SCORED, {"confidence": None}),
    ],
)
def test_jev_answers_are_checked_strictly(question, good, spoiled):
    assert answers_are_valid({"q": question}, {"q": good})
    for answers in ({"q": good | spoiled}, {}, {"q": good, "unasked": good}):
        assert not answers_are_valid({"q": question}, answers)


@pytest.mark.parametrize(
    "image",
    [{"url": "data:image/png;base64,%s"}, {"data_base64": "%s"}, {"type": "base64", "data": "%s"}],
)
def test_an_inline_image_is_not_held_by_its_bytes(image):
    body = (json.dumps(image) % ("iVBOR" + "A" * 1_000_000)).encode()
    assert 0 < max_input_tokens(body) - MAX_IMAGE_TOKENS - OVERHEAD_TOKENS < 50


def test_text_is_held_by_its_bytes_and_content_elsewhere_is_unknown():
    assert max_input_tokens(b"x" * 1000) == 1000 + OVERHEAD_TOKENS
    assert max_input_tokens(b'{"content": "data:image/png;base64,%b"}' % (b"A" * 9000)) > 9000
    assert refers_elsewhere(b'{"previous_response_id": "resp_1"}')


@pytest.mark.parametrize("odd", [b'"\\ud83d"', b"-Infinity"])
def test_json_that_only_a_lenient_parser_takes_keeps_its_usage(odd):
    ended = replies.complete(CHAT, 200, b'{"choices": [%b], "usage": {"prompt_tokens": 3}}' % odd)
    assert (ended.outcome, ended.usage.input_tokens) == ("success", 3)
