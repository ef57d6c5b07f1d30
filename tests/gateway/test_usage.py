import json
from collections import Counter

import pytest

from attempts.protocols.anthropic import MESSAGES
from attempts.protocols.jev import SYSTEM_ONE, answers_are_valid
from attempts.protocols.openai.routes import CHAT, EMBEDDINGS, RESPONSES
from pricing.usage import Usage
from tests.support.replies import ANSWER_FIELDS, complete, read_whole, request_to

INPUT_FIELDS = [
    (SYSTEM_ONE, "input_tokens"),
    (CHAT, "prompt_tokens"),
    (RESPONSES, "input_tokens"),
    (EMBEDDINGS, "prompt_tokens"),
    (MESSAGES, "input_tokens"),
]


@pytest.mark.parametrize(("endpoint", "field"), INPUT_FIELDS)
def test_only_an_integer_in_range_is_a_count(endpoint, field):
    for bad in (None, -1, 1.5, 5.0, True, "5", 2**53, 2**70, [5], {}):
        assert complete(endpoint, {field: bad}).usage.input_tokens is None
    for missing in ({}, None, "many", [1]):
        assert complete(endpoint, missing).usage == Usage()
    for good in (1, 2**53 - 1):
        assert complete(endpoint, {field: good}).usage.input_tokens == good


@pytest.mark.parametrize(("endpoint", "field"), INPUT_FIELDS)
def test_usage_counts_on_an_error_and_beside_a_bad_answer(endpoint, field):
    for ended, error in [
        (complete(endpoint, {field: 7}, status=500), "http_500"),
        (
            complete(endpoint, {field: 7}, **{ANSWER_FIELDS[endpoint.name]: None}),
            "invalid_response",
        ),
        (complete(endpoint, {field: 7}, error={"code": 502}), "provider_error"),
    ]:
        assert (ended.outcome, ended.error, ended.usage.input_tokens) == ("failure", error, 7)


def test_a_number_too_large_to_parse_hides_nothing_else():
    body = b'{"choices": [1e999], "usage": {"prompt_tokens": 3, "cost": 1e999}}'
    assert read_whole(CHAT, request_to(CHAT), 200, body).usage.input_tokens == 3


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


# The right counts where genai-prices' own fall short, by the case's position.
UNDERCOUNTS = {
    37: {"inputTokens": 55_376, "outputTokens": 90, "cacheWriteTokens": 55_096},  # A compaction.
    59: {"inputTokens": 55_416, "outputTokens": 133},
    62: {"inputTokens": 5046, "outputTokens": 265},  # An advisor.
    82: {"cacheReadTokens": 174},  # Mistral's own name.
    84: {"cacheReadTokens": 76},
    85: {"cacheReadTokens": 99},
    97: {"cacheReadTokens": 48},
    99: {"cacheReadTokens": 32},
    101: {"cacheReadTokens": 32},
    144: {"cacheReadTokens": 48},
    176: {"outputTokens": 74},  # Gemini's thinking.
}


def test_all_recorded_usage_bodies(samples):
    endpoints = {endpoint.name: endpoint for endpoint in (CHAT, RESPONSES, MESSAGES)}
    cases, missed, gaps = json.loads((samples / "usage-bodies.json").read_text()), {}, Counter()
    for position, case in enumerate(cases):
        ended = complete(endpoints[case["endpoint"]], case["usage"], model=case["model"])
        usage = ended.total_usage
        counted = {
            "inputTokens": usage.input_tokens,
            "outputTokens": usage.output_tokens,
            "cacheReadTokens": usage.cache_read_tokens or 0,
            "cacheWriteTokens": (usage.cache_write_tokens or 0)
            + (usage.long_cache_write_tokens or 0),
        }
        if more := {name: n for name, n in counted.items() if n != case["expected"][name]}:
            missed[position] = more
        gaps.update(ended.gaps)
    assert missed.keys() == {n for n, case in enumerate(cases) if "undercounts" in case}
    assert missed == UNDERCOUNTS
    assert gaps == {"tool:server_tools": 1}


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


@pytest.mark.parametrize("odd", [b'"\\ud83d"', b"-Infinity"])
def test_json_that_only_a_lenient_parser_takes_keeps_its_usage(odd):
    ended = read_whole(
        CHAT, request_to(CHAT), 200, b'{"choices": [%b], "usage": {"prompt_tokens": 3}}' % odd
    )
    assert (ended.outcome, ended.usage.input_tokens) == ("success", 3)
