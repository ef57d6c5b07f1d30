"""Fuzzing. Whatever they are given, the readers answer or refuse, and never crash."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attempts.dispatch.dispatcher import Upstream
from attempts.intake.gateway.requests import read_call
from attempts.offline.evaluation import read_cases
from attempts.protocols import ENDPOINTS, OPENAI, jev
from attempts.protocols.batches import Batch
from attempts.values.costs import Billing, cost_of
from costledger import clock
from costledger.errors import Refusal
from costledger.spreadsheets import cells
from costledger.wire import MAX_COUNT
from pricing.rates.shapes import Prices
from pricing.sheets.importing import read_sheet
from reports.reconciliation.reconcile import read_bills
from tests.pricing.test_import import CSV
from tests.reports.test_reconciliation import COSTS, USAGE
from tests.support.replies import ANSWER_FIELDS, complete, read_whole, request_to, stream_of, target

WORDS = """usage model type error choices finish_reason x_groq message response output answers content data
prompt_tokens completion_tokens total_tokens input_tokens output_tokens prompt_tokens_details cached_tokens
cache_creation cache_read_input_tokens iterations compaction service_tier message_start message_delta message_stop
response.completed noul choice score box criteria confidence probabilities stream stream_options questions n
models id prices input_mtok base tiers start price constraint model_match or input_cost_per_token tiered_pricing
range results start_time starting_at amount value currency line_item comparisons state
cost total_cost is_byok cost_details reasoning_tokens audio_tokens seconds delta annotations executed_tools
advisor_message fallback_message stop_reason refusal stop_details tool_usage web_search_call usage_breakdown
candidates usageMetadata promptTokenCount promptTokensDetails modality tokenCount finishReason groundingMetadata
webSearchQueries modelVersion predictions embeddings statistics token_count inputTokens cacheDetails ttl metadata
chunk bytes images duration meta billed_units search_units svg_usage tools source image url file_id input
generationConfig maxOutputTokens inferenceConfig toolConfig prompt documents container background""".split()  # noqa: SIM905

SINGLE_CALLS = [each for each in ENDPOINTS.values() if not isinstance(each, Batch)]

words = st.sampled_from(WORDS)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | words
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=12,
)
documents = st.dictionaries(words, values, max_size=5).map(lambda value: json.dumps(value).encode())
LITELLM = '{"a": {"input_cost_per_token": 1e-6, "tiered_pricing": [{"range": [5, 9], "input_cost_per_token": 2e-6}]}}'
GENAI = '[{"id": "v", "models": [{"id": "m", "prices": {"input_mtok": {"base": 1, "tiers": [{"start": 5, "price": 2}]}}}]}]'
LINES = "model,currency,unit,price,per,above,hours\nm,USD,webSearches,10,1000,5,16:30-00:30\n"
SHEETS = [CSV, LINES, LITELLM, GENAI]
CASES = '[{"id": "a", "comparisons": [{"state": "x", "questions": {"q": {"type": "noul"}}}]}]'
TARIFF = Prices(per_million="1", output_per_million="2").tariff()
SPLINTERS = [
    b"",
    b",",
    b";",
    b'"',
    b"\n",
    b"\0",
    b"\xff",
    b"-",
    b".",
    b"e999",
    b"9" * 30,
    b"null",
    b"[]",
    b"/",
    b"T",
    b"+99:99",
]


@st.composite
def damaged(draw, samples):
    data = draw(st.sampled_from(samples)).encode()
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(st.sampled_from(SPLINTERS)) + data[at + draw(st.integers(0, 4)) :]
    return data


def outcome_of(read, data):
    """What was read, or None if it was refused with a reason. Anything else fails the test."""
    try:
        return read(data)
    except Refusal as refusal:
        assert 400 <= refusal.status < 500 and len(refusal.detail) > 10
        return None


def check_is_sound(completion):
    quantities = completion.total_usage.quantities()
    assert all(
        type(n) is int and 0 <= n <= MAX_COUNT for u, n in quantities.items() if not u.fractional
    )
    cost = cost_of(completion, TARIFF, "USD", clock.now(), Billing())
    assert not cost.covered or (cost.micros is not None and not completion.gaps)


@given(documents | st.binary(), st.sampled_from([200, 401, 429]))
def test_whole_replies(body, status):
    for endpoint in SINGLE_CALLS:
        completion = read_whole(endpoint, request_to(endpoint), status, body)
        check_is_sound(completion)
        assert status == 200 or completion.outcome == "failure"


@given(st.dictionaries(words, values, max_size=6), st.integers(1, 10**6))
def test_a_field_that_nobody_knows_is_never_covered(usage, count):
    for endpoint in (ENDPOINTS[name] for name in ANSWER_FIELDS):
        completion = complete(endpoint, usage | {"moon_rocks": count})
        check_is_sound(completion)
        assert completion.gaps or not completion.usage.is_known


@given(
    st.lists(
        documents.map(b"data: %b\n\n".__mod__) | st.binary() | st.just(b"data: [DONE]\n\n"),
        max_size=5,
    )
)
def test_streams(chunks):
    for endpoint in SINGLE_CALLS:
        stream = stream_of(endpoint)
        passed = b"".join(map(stream.feed, chunks)) + stream.close()
        assert passed + stream.held == b"".join(chunks)
        check_is_sound(stream.completion())


@given(values)
def test_a_yes_or_no_answer_is_valid_only_as_a_probability(value):
    is_probability = type(value) in (int, float) and 0 <= value <= 1
    answers = {"q": {"type": "noul", "noul": value}}
    assert jev.answers_are_valid({"q": {"type": "noul"}}, answers) == is_probability


@given(st.sampled_from(["noul", "choice", "score", "box"]), values, values)
def test_an_answer_of_another_type_is_never_valid(kind, criteria, answer):
    question = {"type": kind, "criteria": criteria}
    other = answer | {"type": "other"} if type(answer) is dict else answer
    assert not jev.answers_are_valid({"q": question}, {"q": other})


@given(st.dictionaries(words.filter(lambda word: word != "stream_options"), values, max_size=4))
def test_no_field_that_is_the_providers_business_stops_a_request(fields):
    body = json.dumps(fields | {"model": "m"}).encode()
    for endpoint in SINGLE_CALLS:
        call = read_call(endpoint, Upstream("p", OPENAI, "", ""), {}, target(), body)
        assert call.reservation.model == "m"
        assert call.body.replace(b',"stream_options":{"include_usage":true}', b"") == body


@pytest.mark.parametrize(
    ("read", "samples"),
    [
        (lambda data: [o.terms.tariff() for o in read_sheet(data, "s").offers if o.terms], SHEETS),
        (lambda data: read_bills([("bill", data)]).days, USAGE + COSTS),
        (read_cases, [CASES]),
    ],
    ids=["price sheets", "bills", "cases"],
)
def test_a_damaged_file_is_read_or_refused_with_a_reason(read, samples):
    assert all(read(sample.encode()) for sample in samples)
    outcomes = []

    @settings(max_examples=400)
    @given(damaged(samples) | documents)
    def check(data):
        outcomes.append(outcome_of(read, data))
        assert outcomes[-1] is None or outcomes[-1]

    check()
    assert any(outcomes) and None in outcomes


@given(st.decimals(0, 10**9, places=2))
@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_a_number_is_read_back_in_any_convention(marks, number):
    assert cells.number(f"{number:,}".translate(str.maketrans(",.", marks)), None) == number


@pytest.mark.parametrize(
    "text", ["2. 1. 2027", "Sat 02/01/2027", "02 01 2027", "2027-01-02 02:00 UTC+2"]
)
def test_spellings_of_the_second_of_january(text):
    assert cells.time(text, file_day_first=lambda: True).isoformat() == "2027-01-02T00:00:00+00:00"


def test_a_sheets_number_may_be_past_any_decimal():
    with pytest.raises(Refusal, match="exponent"):
        read_sheet(b'{"a": 2e%b}' % (b"9" * 30), "s")
