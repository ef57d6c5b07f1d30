"""A hold is a worst case, read from the request's structure."""

import base64
import json
import zlib

import pytest

from attempts.protocols import bounds
from attempts.protocols.openai.routes import CHAT
from costledger.db.transactions import in_thread
from tests.gateway.test_media import recording
from tests.support.cast import attempts, line, set_rate
from tests.support.replies import request_to

ELSEWHERE = 200_000


def encoded(data):
    return base64.b64encode(data).decode()


def pdf(pages):
    return encoded(b"%%PDF-1.4 <</Type/Pages/Count %d>>" % pages + b"<</Type/Page>>" * pages)


PNG = encoded(b"\x89PNG" + bytes(300_000))
WAV = encoded(recording(10)[1])


@pytest.mark.parametrize(
    ("part", "tokens"),
    [
        ({"type": "text", "text": "x" * 10_000}, 10_000),
        ({"type": "text", "text": f"data:image/png;base64,{PNG}"}, len(PNG)),
        ({"type": "text", "text": '"file_id": "a", "url": "https://a.example"'}, 0),
        ({"image_url": {"url": f"data:image/png;base64,{PNG}"}}, bounds.IMAGE_TOKENS),
        ({"image_url": {"url": "https://a.example/a.png"}}, bounds.IMAGE_TOKENS),
        ({"type": "image", "source": {"type": "file", "file_id": "a"}}, bounds.IMAGE_TOKENS),
        ({"image": {"format": "png", "source": {"bytes": PNG}}}, bounds.IMAGE_TOKENS),
        ({"inline_data": {"mime_type": "image/png", "data": PNG}}, bounds.IMAGE_TOKENS),
        (
            {"file": {"file_data": f"data:application/pdf;base64,{pdf(50)}"}},
            50 * bounds.PAGE_TOKENS,
        ),
        ({"document": {"source": {"bytes": pdf(2)}}}, 2 * bounds.PAGE_TOKENS),
        (
            {"source": {"media_type": "application/pdf", "data": encoded(b"%PDF /ObjStm")}},
            ELSEWHERE,
        ),
        (
            {
                "file_data": encoded(
                    b"%PDF /Type/ObjStm>>stream\n" + zlib.compress(base64.b64decode(pdf(3)))
                )
            },
            3 * bounds.PAGE_TOKENS,
        ),
        ({"type": "image_generation_call", "result": PNG}, bounds.IMAGE_TOKENS),
        (
            {"output": {"type": "computer_screenshot", "image_url": "https://a.example"}},
            bounds.IMAGE_TOKENS,
        ),
        (
            {
                "type": "web_search_call",
                "action": {"type": "open_page", "url": "https://a.example"},
            },
            0,
        ),
        ({"type": "bash_code_execution_output", "file_id": "a"}, 0),
        ({"source": {"type": "text", "data": "x" * 10_000}}, 10_000),
        ({"input_audio": {"format": "wav", "data": WAV}}, 11 * 32),
        ({"input_audio": {"format": "wav", "data": "AAAA" * 75_000}}, 30 * 32),
        ({"file": {"file_id": "a"}}, ELSEWHERE),
        ({"fileData": {"fileUri": "https://a.example/film"}}, ELSEWHERE),
        ({"type": "tool_use", "input": {"url": "https://a.example", "prompt": {"id": "a"}}}, 0),
    ],
)
def test_what_each_kind_of_content_holds(part, tokens):
    request = request_to(CHAT, messages=[{"role": "user", "content": [part]}])
    assert 0 < CHAT.demand(request, ELSEWHERE).input_tokens - tokens - bounds.OVERHEAD_TOKENS < 250


def function(**properties):
    return {"type": "function", "function": {"parameters": {"properties": properties}}}


@pytest.mark.parametrize(
    ("asked", "least", "most"),
    [
        (
            {"tools": [function(prompt={"type": "string"}, conversation={"type": "object"})]},
            1000,
            2500,
        ),
        ({"tools": [{"type": "bash_20250124"}, {"name": "a", "input_schema": {}}]}, 1000, 2500),
        ({"tools": [{"type": "web_search"}]}, 300_000, 303_000),
        ({"tools": [{"type": "web_search_20250305", "max_uses": 2}]}, 100_000, 103_000),
        ({"tools": [{"googleSearch": {}}], "max_tool_calls": 1}, 50_000, 53_000),
        (
            {
                "tools": [
                    {"googleSearch": None},
                    {"type": "shell", "environment": {"type": "local"}},
                ]
            },
            1000,
            2500,
        ),
        ({"tools": [{"type": "mcp"}]}, 200_000, 203_000),
        ({"web_search_options": {}}, 300_000, 303_000),
        ({"previous_response_id": "a"}, 200_000, 201_000),
        ({"models": ["m", "dear"]}, 50_000 + 5000, 70_000),
        ({"fallbacks": [{"model": "dear"}], "service_tier": "flex"}, 50_000 + 5000, 70_000),
    ],
)
def test_tools_and_fallbacks_are_held(bot, admin, sdks, provider, asked, least, most):
    set_rate(outputPerMillion="2", lines=[line("webSearches", "0.01")])
    set_rate(model="dear", perMillion="10", outputPerMillion="500")
    admin.put("/limits", currency="USD", dailyBudget="5")
    provider.script(remember := HoldSeen())
    assert sdks.post(max_tokens=100, **asked).is_success
    assert least < remember.micros < most


class HoldSeen:
    async def __call__(self, asked):
        self.micros = (await in_thread(attempts))[-1].hold_micros


def test_what_a_budget_cannot_price_is_refused(admin, sdks, provider):
    admin.put("/limits", currency="USD", dailyBudget="5")
    assert "Give other a rate" in sdks.post(models=["other"]).text
    assert "Name the models" in sdks.post("/v1/messages", fallbacks="default").text
    assert "priority service tier" in sdks.post(service_tier="priority").text
    set_rate(
        outputPerMillion="2",
        lines=[
            line("outputTokens", "20", serviceTier="priority"),
            line("outputTokens", "900", serviceTier="fast"),
        ],
    )
    provider.script(remember := HoldSeen())
    assert sdks.post(service_tier="priority", max_tokens=1000).is_success
    assert 20_000 < remember.micros < 21_000


@pytest.mark.parametrize(
    ("name", "status"), [("small-pdf-many-tokens", 429), ("audio-held-by-bytes", 200)]
)
def test_cases_from_the_field(samples, admin, sdks, name, status):
    def repeated(value):
        return value["$repeat"][0] * value["$repeat"][1] if "$repeat" in value else value

    cases = json.loads((samples / "field-cases.json").read_text(), object_hook=repeated)
    [case] = [each for each in cases if each["name"] == name]
    set_rate(**case["rates"]["m"])
    admin.put("/limits", currency="USD", dailyBudget=case["budget"])
    assert sdks.post(case["path"], **case["request"]).status_code == status
