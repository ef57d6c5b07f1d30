"""The billed routes beside chat: completions, images, audio and reranking."""

import io
import wave

import httpx
import openai
import pytest

from attempts.ledger import verification
from attempts.protocols import media
from tests.support import provider as act
from tests.support.cast import attempts, connect_preset, line, set_rate

IMAGE_USAGE = {
    "input_tokens": 150,
    "input_tokens_details": {"text_tokens": 50, "image_tokens": 100},
    "output_tokens": 1000,
    "total_tokens": 1150,
}


@pytest.fixture
def sdk(server, sandbox, bot, admin):
    """Under a budget, so that each call must also be held."""
    connect_preset(sandbox, "openai")
    admin.put("/limits", currency="USD", dailyBudget="5")
    yield openai.OpenAI(base_url=f"{server}/v1", api_key=bot.key, max_retries=0)
    assert verification.verify("tea") == []


def recording(seconds):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 16_000, 0, "NONE", ""))
        writer.writeframes(bytes(32_000 * seconds))
    return "a.wav", file.getvalue()


def costs():
    return [(each.cost_micros, each.covered) for each in attempts()]


def test_plain_completions(sdk, sandbox):
    sandbox.script(*[act.with_usage({"prompt_tokens": 1000, "completion_tokens": 100})] * 2)
    asked = {
        "model": "gpt-3.5-turbo-instruct",
        "prompt": ["a", "b"],
        "max_tokens": 10,
        "best_of": 3,
    }
    sdk.completions.create(**asked)
    list(sdk.completions.create(**asked, stream=True))
    assert costs() == [(1700, True)] * 2 and attempts()[0].max_output_tokens == 60


@pytest.mark.parametrize(("model", "each_output"), [("gpt-image-2", 30), ("gpt-image-1.5", 32)])
def test_images_are_priced_by_their_tokens(sdk, sandbox, model, each_output):
    sandbox.script(*[act.with_usage(IMAGE_USAGE)] * 4)
    picture = ("a.png", bytes(range(256)) * 20_000)
    sdk.images.generate(model=model, prompt="Tea")
    list(sdk.images.generate(model=model, prompt="Tea", stream=True))
    sdk.images.edit(model=model, prompt="Tea", image=[picture, picture], n=2)
    list(sdk.images.edit(model=model, prompt="Tea", image=picture, stream=True))
    assert costs() == [(250 + 800 + 1000 * each_output, True)] * 4
    assert sandbox.seen[2].body == picture[1] * 2


def test_images_with_no_usage_are_counted(sdk, sandbox, admin):
    set_rate(perMillion=None, lines=[line("images", "2")])
    sandbox.script(act.with_usage(None))
    sdk.images.generate(model="m", prompt="Tea", n=2)
    assert costs() == [(4_000_000, True)]
    with pytest.raises(openai.RateLimitError):
        sdk.images.generate(model="m", prompt="Tea")


def test_speech_is_billed_by_the_characters_asked_for(sdk, sandbox):
    asked = {"voice": "alloy", "input": "é" * 1000}
    assert sdk.audio.speech.create(model="tts-1", **asked).content == bytes(3000)
    sandbox.script(
        act.reply(b"data: sound", **{"content-type": "audio/mpeg"}), act.reply({"error": {}}, 400)
    )
    whole = sdk.audio.speech.with_raw_response.create(model="tts-1", **asked)
    assert whole.headers["x-costledger-cost-micros"] == "15000"
    with pytest.raises(openai.BadRequestError):
        sdk.audio.speech.create(model="tts-1", **asked)
    assert costs() == [(15_000, True), (15_000, True), (None, False)]


def test_speech_that_is_billed_by_tokens_is_unknown_without_them(sdk, sandbox):
    asked = {"model": "gpt-4o-mini-tts", "voice": "alloy", "input": "Hi"}
    done = {"type": "speech.audio.done", "usage": {"input_tokens": 10, "output_tokens": 100}}
    sandbox.script(act.stream({"type": "speech.audio.delta"}, done, b"data: [DONE]\n\n"))
    assert sdk.audio.speech.create(**asked, stream_format="sse").content.endswith(b"[DONE]\n\n")
    sdk.audio.speech.create(**asked)
    assert costs() == [(6 + 1200, True), (None, False)] and attempts()[1].hold_micros


def test_audio_that_is_cut_does_not_pass_for_whole(sdk, sandbox):
    sandbox.script(act.stream(bytes(100), act.hang_up, content_type="audio/mpeg"))
    with pytest.raises(openai.APIConnectionError):
        sdk.audio.speech.create(model="tts-1", voice="alloy", input="Hi")
    assert [(each.outcome, each.cost_micros) for each in attempts()] == [("uncertain", 30)]


def test_transcription_by_time_and_by_tokens(sdk, sandbox):
    tokens = {
        "type": "tokens",
        "input_tokens": 110,
        "input_token_details": {"audio_tokens": 100, "text_tokens": 10},
        "output_tokens": 20,
        "total_tokens": 130,
    }
    sandbox.script(
        act.with_usage({"type": "duration", "seconds": 60}), *[act.with_usage(tokens)] * 2
    )
    sdk.audio.transcriptions.create(model="whisper-1", file=recording(60))
    sdk.audio.transcriptions.create(model="gpt-4o-transcribe", file=recording(6))
    list(sdk.audio.transcriptions.create(model="gpt-4o-transcribe", file=recording(6), stream=True))
    assert costs() == [(6000, True), (825, True), (825, True)]


def test_a_transcript_with_no_usage_is_unknown_unless_it_gives_its_length(sdk, sandbox):
    sandbox.script(act.reply(b"Hello."), act.reply({"text": "Hello.", "duration": "8.5"}))
    assert (
        sdk.audio.transcriptions.create(
            model="whisper-1", file=recording(60), response_format="text"
        )
        == "Hello."
    )
    sdk.audio.translations.create(
        model="whisper-1", file=recording(9), response_format="verbose_json"
    )
    assert costs() == [(None, False), (850, True)]
    assert attempts()[0].outcome == "success" and 6000 <= attempts()[0].hold_micros < 7000


def test_groq_bills_ten_seconds_at_least(server, sandbox, bot):
    connect_preset(sandbox, "groq")
    sandbox.script(act.reply({"text": "Hi", "duration": 2}))
    groq = openai.OpenAI(base_url=f"{server}/v1", api_key=bot.key)
    groq.audio.transcriptions.create(model="whisper-large-v3-turbo", file=recording(2))
    assert costs() == [(111, True)]


def test_a_form_may_name_one_model(sdk, server, bot):
    form = {"data": {"model": ["whisper-1", "dearer"]}, "files": {"file": recording(1)}}
    refused = httpx.post(f"{server}/v1/audio/transcriptions", headers=bot.headers, **form)
    assert refused.status_code == 400 and "more than one model" in refused.text


@pytest.mark.parametrize(
    ("path", "reply", "rate", "micros"),
    [
        ("/v1/rerank", {"data": [], "usage": {"total_tokens": 1000}}, {}, 1000),
        (
            "/v2/rerank",
            {"results": [], "meta": {"billed_units": {"input_tokens": 1000.0}}},
            {},
            1000,
        ),
        (
            "/v2/rerank",
            {"results": [], "meta": {"billed_units": {"search_units": 2.0}}},
            {"perMillion": None, "lines": [line("rerankSearches", "2", 1000)]},
            4000,
        ),
    ],
)
def test_reranking(sdk, sdks, sandbox, path, reply, rate, micros):
    set_rate(**rate)
    sandbox.script(act.reply(reply))
    assert sdks.post(path, query="tea", documents=["a", "b"]).json() == reply
    assert costs() == [(micros, True)] and sandbox.seen[0].request.path == path


@pytest.mark.parametrize("start", [b"ID3", b"RIFF\0\0\0\0WAVE", b"OggS", b""])
@pytest.mark.parametrize("filling", [b"\0", b"\xff"])
def test_a_recording_that_states_no_length_is_held_by_its_size(start, filling):
    assert 300 < media.max_seconds(start + filling * 3_000_000) < 5000
