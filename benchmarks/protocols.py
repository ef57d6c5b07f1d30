"""Each protocol, and large uploads, beside a chat call of the same size."""

import io
import random
import sys
import wave
from functools import partial

import httpx

from attempts.ledger.models import Attempt
from attempts.ledger.queries import read_attempts
from attempts.protocols import PROTOCOLS
from attempts.sandbox.clouds import service_account
from benchmarks import scene
from benchmarks.gateway import PATH, chat
from benchmarks.rig import Upload, free_port, kill, load
from benchmarks.scene import in_turns, report
from guilds import providers
from pricing.rates.revisions import revise
from pricing.rates.shapes import RateLine, RateTerms

GUILD = "protocols"
TARGET = "0.5 or more"
CHUNKS = 200
UPLOAD_BYTES = 20 * 2**20
TEXT = "Is this post a scam? " * 50

CHAT, CHAT_STREAM = chat(text=TEXT), chat(text=TEXT, stream=True)
GENERATE = {
    "contents": [{"role": "user", "parts": [{"text": TEXT}]}],
    "generationConfig": {"maxOutputTokens": 100},
}
CONVERSE = {
    "messages": [{"role": "user", "content": [{"text": TEXT}]}],
    "inferenceConfig": {"maxTokens": 100},
}
INVOKE = {
    "anthropic_version": "bedrock-2023-05-31",
    "max_tokens": 100,
    "messages": CHAT["messages"],
}


def google(mount):
    model = f"{mount}/models/m"
    return (f"{model}:generateContent", GENERATE), (
        f"{model}:streamGenerateContent?alt=sse",
        GENERATE,
    )


def bedrock(whole, streamed, body):
    return (f"/model/m/{whole}", body), (f"/model/m/{streamed}", body)


def routes():
    """What, its protocol, its credential, and the path and body of a whole call and a stream."""
    azure = "/openai/deployments/m/chat/completions?api-version=2025-04-01-preview"
    converse = bedrock("converse", "converse-stream", CONVERSE)
    invoke = bedrock("invoke", "invoke-with-response-stream", INVOKE)
    return [
        ("Gemini", "gemini", "sandbox", google("/v1beta")),
        (
            "Vertex with a service account",
            "gemini",
            service_account(),
            google("/v1/publishers/google"),
        ),
        ("Azure", "azure", "sandbox", ((azure, CHAT), (azure, CHAT_STREAM))),
        ("Bedrock's Converse with a key", "bedrock", "sandbox", converse),
        ("Bedrock's Converse with a key pair", "bedrock", "AKIASANDBOX:sandbox", converse),
        ("Bedrock's InvokeModel with a key pair", "bedrock", "AKIASANDBOX:sandbox", invoke),
    ]


def recording():
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 16_000, 0, "NONE", ""))
        writer.writeframes(random.Random(0).randbytes(UPLOAD_BYTES))
    return file.getvalue()


def form(file, **fields):
    request = httpx.Request("POST", "/", data=fields, files={"file": ("talk.wav", file)})
    return Upload(request.read(), request.headers["content-type"])


def beside_chat(rig, options):
    key = scene.add_guild(GUILD, credentials=())
    by_time = [RateLine("audioSeconds", "0.006", per=60)]
    terms = RateTerms(model="listener", currency="USD", effective_at="2020-01-01", lines=by_time)
    revise(GUILD, terms, 0, "benchmark")
    port, sandbox_url = free_port(), f"{rig.provider.url}/chunks={CHUNKS}"
    replayer = rig.listening(
        sys.executable, "-m", "benchmarks.replayer", port, sandbox_url, port=port
    )
    server = rig.serve()

    def connect(name, protocol, secret):
        url = replayer.url + PROTOCOLS[protocol].base_path
        providers.save_provider(name, protocol, url, "benchmark", new=False)
        providers.set_credential(GUILD, name, secret, "benchmark")
        return f"{server.url}/p/{name}"

    def compare(what, ours, chats, connections=32):
        def rate(url, body):
            return load(url, [key], body, connections, options.seconds).per_second

        check(key, *ours), check(key, *chats)
        report(what, *in_turns(partial(rate, *ours), partial(rate, *chats)), "calls/s", TARGET)

    openai = connect("replayed", "openai", "sandbox")
    for number, (what, protocol, secret, calls) in enumerate(routes()):
        url = connect(f"replayed-{number}", protocol, secret)
        kinds = (f"{what}, beside chat", CHAT), (f"{what}, in {CHUNKS} chunks", CHAT_STREAM)
        for (path, body), (title, like) in zip(calls, kinds, strict=True):
            compare(title, (url + path, body), (openai + PATH, like))

    audio, long_chat = recording(), chat(text="Some words. " * (UPLOAD_BYTES // 12))
    for what, path, body in (
        ("A transcription", "/v1/audio/transcriptions", form(audio, model="listener")),
        ("A file", "/v1/files", form(audio, purpose="user_data")),
    ):
        title = f"{what} of 20 MiB, beside such a prompt"
        compare(title, (openai + path, body), (openai + PATH, long_chat), connections=2)
    kill(server), kill(replayer)


def check(key, url, body):
    """One call, which also primes the provider. A route that was not priced would look fast."""
    content, content_type = Upload.of(body)
    headers = {"Authorization": f"Bearer {key}", "Content-Type": content_type}
    reply = httpx.post(url, content=content, headers=headers, timeout=60)
    if not reply.is_success:
        raise RuntimeError(f"{url} answered {reply.text}")
    if attempt_id := reply.headers.get("x-costledger-attempt-id"):
        [attempt] = read_attempts(Attempt.objects.of(GUILD).filter(uuid=attempt_id))
        if not attempt.covered:
            raise RuntimeError(f"The call to {url} was not priced")
