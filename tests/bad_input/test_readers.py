"""Fuzzing. Whatever they are given, the readers answer or refuse, and never crash."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attempts.intake.gateway.requests import read_call
from attempts.offline.evaluation import read_cases
from attempts.protocols import jev, replies
from attempts.protocols.endpoints import ENDPOINTS
from attempts.protocols.streams import READERS
from costledger.errors import Refusal
from costledger.spreadsheets import cells
from costledger.wire import MAX_COUNT
from pricing.sheets.importing import read_sheet
from reports.reconciliation.reconcile import read_bills
from tests.pricing.test_import import CSV
from tests.reports.test_reconciliation import COSTS, USAGE

WORDS = """usage model type error choices finish_reason x_groq message response output answers content data
prompt_tokens completion_tokens total_tokens input_tokens output_tokens prompt_tokens_details cached_tokens
cache_creation cache_read_input_tokens iterations compaction service_tier message_start message_delta message_stop
response.completed noul choice score box criteria confidence probabilities stream stream_options questions n
models id prices input_mtok base tiers start price constraint model_match or input_cost_per_token tiered_pricing
range results start_time starting_at amount value currency line_item comparisons state""".split()  # noqa: SIM905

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


def is_sound(completion):
    counts = [getattr(completion.usage, name) for name in completion.usage.__struct_fields__]
    return all(
        count is None or (type(count) is int and 0 <= count <= MAX_COUNT) for count in counts
    )


@given(documents | st.binary(), st.sampled_from([200, 401, 429]))
def test_whole_replies(body, status):
    assert all(
        is_sound(replies.complete(endpoint, status, body)) for endpoint in ENDPOINTS.values()
    )


@given(
    st.lists(
        documents.map(b"data: %b\n\n".__mod__) | st.binary() | st.just(b"data: [DONE]\n\n"),
        max_size=5,
    )
)
def test_streams(chunks):
    for endpoint, kind in READERS.items():
        reader = kind(endpoint, False)
        passed = b"".join(map(reader.feed, chunks))
        assert b"".join(chunks).startswith(passed + reader.held) and is_sound(reader.completion(""))


@given(values, values)
def test_jev_answers(question, answer):
    assert jev.answers_are_valid({"q": question}, {"q": answer}) in (True, False)


@given(st.dictionaries(words, values, max_size=4))
def test_gateway_requests(fields):
    for endpoint in ENDPOINTS.values():
        with suppress(Refusal):
            assert (
                read_call(
                    endpoint, "p", {}, {}, json.dumps(fields | {"model": "m"}).encode()
                ).reservation.model
                == "m"
            )


@settings(max_examples=400)
@given(damaged([CSV, LITELLM, GENAI]) | documents)
def test_price_sheets(data):
    with suppress(Refusal):
        assert any(
            offer.terms.tariff() for offer in read_sheet(data, "sheet").offers if offer.terms
        )


@settings(max_examples=400)
@given(damaged(USAGE + COSTS) | documents)
def test_bills(data):
    with suppress(Refusal):
        assert read_bills([("bill", data)]).days


@given(
    damaged(
        ['[{"id": "a", "comparisons": [{"state": "x", "questions": {"q": {"type": "noul"}}}]}]']
    )
)
def test_cases(data):
    with suppress(Refusal):
        assert read_cases(data)


@given(st.decimals(0, 10**9, places=2))
@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_a_number_is_read_back_in_any_convention(marks, number):
    assert cells.number(f"{number:,}".translate(str.maketrans(",.", marks)), None) == number


@pytest.mark.parametrize(
    "text", ["2. 1. 2027", "Sat 02/01/2027", "02 01 2027", "2027-01-02 02:00 UTC+2"]
)
def test_spellings_of_the_second_of_january(text):
    assert cells.time(text, file_day_first=lambda: True).isoformat() == "2027-01-02T00:00:00+00:00"
