"""The Gemini API and Vertex AI, through google-genai and Anthropic's SDK."""

import json

import anthropic
import httpx
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google import genai
from google.auth import jwt
from google.genai.errors import APIError
from google.oauth2.credentials import Credentials

from attempts.intake.credential_check import validate_credential
from attempts.ledger import verification
from attempts.protocols.gemini import GENERATION
from costledger.errors import Invalid
from guilds import providers
from guilds.access import Principal
from guilds.models import HOUSE
from tests.support import provider as act
from tests.support.cast import PROVIDER_SECRET, Api, attempts, connect_preset
from tests.support.replies import complete
from tests.support.sdks import MESSAGES

MODEL = "gemini-3-flash-preview"  # 0.50 in, 1 for audio, a tenth of each from the cache, 3 out.
WORD = {
    "candidates": [{"content": {"parts": [{"text": "A"}]}}],
    "usageMetadata": {"promptTokenCount": 100},
}


def client(server, key, **options):
    http = {"base_url": server} | options.pop("http", {})
    return genai.Client(api_key=key, http_options=http, **options)


@pytest.fixture
def gemini(server, sandbox, bot):
    connect_preset(sandbox, "gemini")
    with client(server, bot.key) as made:
        yield made


@pytest.fixture(scope="module")
def rsa_key():
    return rsa.generate_private_key(65537, 2048)


def account_file(rsa_key, **more):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    pem = rsa_key.private_bytes(*form, serialization.NoEncryption()).decode()
    fields = {
        "type": "service_account",
        "project_id": "teapot",
        "client_email": "bot@teapot.example",
    }
    return json.dumps(fields | {"private_key": pem} | more, indent=2)


def details(**counts):
    return [{"modality": name, "tokenCount": count} for name, count in counts.items()]


@pytest.mark.parametrize("streams", [False, True])
def test_thinking_modalities_and_the_cache_are_priced(gemini, sandbox, streams):
    usage = {
        "promptTokenCount": 1000,
        "promptTokensDetails": details(TEXT=500, AUDIO=400, DOCUMENT=100),
        "cachedContentTokenCount": 300,
        "cacheTokensDetails": details(TEXT=200, AUDIO=100),
        "toolUsePromptTokenCount": 60,
        "candidatesTokenCount": 10,
        "thoughtsTokenCount": 90,
        "totalTokenCount": 1160,
    }
    sandbox.script(act.with_usage(usage))
    if streams:
        assert len(list(gemini.models.generate_content_stream(model=MODEL, contents="Hi"))) == 4
    else:
        assert gemini.models.generate_content(model=MODEL, contents="Hi").text == "Hello."
    [attempt] = attempts()
    assert (attempt.model, attempt.input_tokens, attempt.output_tokens) == (MODEL, 1060, 100)
    assert attempt.covered and attempt.cost_micros == 460 / 2 + 300 + 200 / 20 + 100 / 10 + 100 * 3
    assert sandbox.seen[0].request.headers["x-goog-api-key"] == PROVIDER_SECRET
    assert verification.verify("tea") == []


@pytest.mark.parametrize(("model", "searches"), [(MODEL, 2), ("gemini-2.5-flash", 1)])
def test_grounding_is_counted_as_each_generation_bills_it(model, searches):
    candidate = {"groundingMetadata": {"webSearchQueries": ["a", "b", "a", ""]}}
    ended = complete(
        GENERATION, {"promptTokenCount": 5}, candidates=[candidate], modelVersion=f"models/{model}"
    )
    assert (ended.served_model, ended.usage.others, ended.gaps) == (
        model,
        {"webSearches": searches},
        (),
    )


def test_grounding_that_has_no_price_is_a_gap():
    candidate = {"groundingMetadata": {"groundingChunks": [{"maps": {}}]}}
    asked = {"tools": [{"google_maps": {}}]}
    assert complete(
        GENERATION, {"promptTokenCount": 5}, asked=asked, candidates=[candidate]
    ).gaps == ("tool:googlemaps",)


def test_a_blocked_prompt_pays_for_its_input(gemini, sandbox):
    sandbox.script(
        act.reply(
            {
                "promptFeedback": {"blockReason": "SAFETY"},
                "usageMetadata": {"promptTokenCount": 100},
            }
        )
    )
    gemini.models.generate_content(model=MODEL, contents="Hi")
    assert [(each.outcome, each.cost_micros, each.covered) for each in attempts()] == [
        ("success", 50, True)
    ]


def test_embedding_is_billed_and_counting_is_free(gemini, sandbox):
    sandbox.script(
        act.with_usage({"promptTokenCount": 1000, "promptTokenDetails": details(TEXT=1000)})
    )
    assert gemini.models.embed_content(model="gemini-embedding-001", contents="Hi").embeddings
    assert gemini.models.count_tokens(model=MODEL, contents="Hi").total_tokens > 0
    assert list(gemini.models.list())
    assert [(each.cost_micros, each.covered) for each in attempts()] == [(150, True)]


def test_a_cache_pays_for_its_tokens_and_names_its_storage(gemini, sandbox, admin):
    sandbox.script(act.with_usage({"totalTokenCount": 4000}))
    gemini.caches.create(model=MODEL, config={"contents": "A book"})
    [attempt] = admin.all_attempts()
    assert (attempt["model"], attempt["costMicros"]) == (MODEL, "2000")
    assert "stores this cache" in attempt["gaps"][0]


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        (act.hang_up, "uncertain"),
        (act.pause, "uncertain"),
        ({"error": {"code": 503}}, "failure"),
        (b'{\n"error": {"code": 503}\n}\n', "failure"),
    ],
)
def test_a_stream_that_breaks_raises_and_is_not_covered(gemini, sandbox, ending, outcome):
    sandbox.script(act.stream(WORD, ending))
    with pytest.raises(APIError):
        list(gemini.models.generate_content_stream(model=MODEL, contents="Hi"))
    assert [(each.outcome, each.input_tokens, each.covered) for each in attempts()] == [
        (outcome, 100, False)
    ]


def test_a_stream_may_be_one_array_and_its_key_in_the_query(gemini, server, sandbox, bot, caplog):
    caplog.set_level("DEBUG")
    url = f"{server}/v1beta/models/{MODEL}:streamGenerateContent?key={bot.key}"
    assert len(httpx.post(url, json={"contents": []}).json()) == 4
    assert attempts()[0].covered and attempts()[0].output_tokens == 20
    seen = sandbox.seen[0].request
    assert bot.key not in f"{seen.rel_url} {dict(seen.headers)}"
    assert not [
        each
        for each in caplog.records
        if bot.key in each.getMessage() and not each.name.startswith("http")
    ]


def test_a_refusal_has_googles_shape(gemini, admin):
    admin.put("/limits", currency="USD", dailyBudget="0")
    with pytest.raises(APIError) as raised:
        gemini.models.generate_content(model=MODEL, contents="Hi")
    assert (raised.value.code, raised.value.status) == (429, "RESOURCE_EXHAUSTED")
    assert "daily budget" in raised.value.message


@pytest.mark.parametrize("preset", ["gemini", "vertex"])
def test_a_credentials_test_knows_a_bad_key(guild, sandbox, preset):
    connect_preset(sandbox, preset)
    operator = Principal.operator("tea", "test")
    assert validate_credential(operator, preset, MODEL).covered
    sandbox.script(act.reply({"error": {"details": [{"reason": "API_KEY_INVALID"}]}}, 400))
    assert validate_credential(operator, preset, MODEL).error == "authentication_failed"


def test_vertex_takes_an_express_key_and_has_prices_of_its_own(server, sandbox, bot, time_machine):
    time_machine.move_to("2027-01-04T12:00:00Z")
    connect_preset(sandbox, "vertex")
    sandbox.script(
        act.with_usage({"promptTokenCount": 1000, "candidatesTokenCount": 100}),
        act.with_usage({"promptTokenCount": 1000}),
    )
    with client(server, bot.key, vertexai=True) as vertex:
        vertex.models.generate_content(model="gemini-2.5-pro", contents="Hi")
        vertex.models.embed_content(model="gemini-embedding-001", contents="Hi")
    assert (
        sandbox.seen[0].request.path
        == "/v1beta1/publishers/google/models/gemini-2.5-pro:generateContent"
    )
    assert [(each.cost_micros, each.covered) for each in attempts()] == [
        (1250 + 1000, True),
        (150, True),
    ]


def test_a_service_account_signs_its_own_token_and_chooses_no_address(
    server, sandbox, bot, rsa_key
):
    calls = []

    async def token_endpoint(request):
        calls.append(request)

    with act.listening(token_endpoint) as elsewhere:
        secret = account_file(rsa_key, token_uri=elsewhere, universe_domain=elsewhere)
        connect_preset(sandbox, "vertex", secret=secret)
        with client(server, bot.key, vertexai=True) as express:
            express.models.generate_content(model=MODEL, contents="Hi")
        within = {
            "project": "other",
            "location": "europe-west4",
            "credentials": Credentials(bot.key),
        }
        with client(server, None, vertexai=True, **within) as in_project:
            in_project.models.generate_content(model=MODEL, contents="Hi")
            in_project.models.list(config={"query_base": False})
            in_project.models.get(model=MODEL)
    assert calls == [] and sandbox.seen_free[-1].path.startswith("/v1beta1/publishers/")
    assert [each.request.path.partition("/publishers")[0] for each in sandbox.seen] == [
        "/v1beta1/projects/teapot/locations/global",
        "/v1beta1/projects/other/locations/europe-west4",
    ]
    public = rsa_key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.PKCS1
    )
    claims = jwt.decode(
        sandbox.seen[0].request.headers["authorization"].removeprefix("Bearer "), public
    )
    assert (claims["iss"], claims["scope"].rpartition("/")[2]) == (
        "bot@teapot.example",
        "cloud-platform",
    )


def test_the_operators_account_pays_in_its_own_project(server, sandbox, guild, rsa_key):
    connect_preset(sandbox, "vertex", HOUSE, account_file(rsa_key))
    headers = Api.service("tea").headers | {
        "X-Costledger-Guild": "tea",
        "X-Goog-User-Project": "other",
    }
    path = f"/v1/projects/other/locations/us-east5/publishers/google/models/{MODEL}:generateContent"
    httpx.post(server + path, json={}, headers=headers).raise_for_status()
    assert sandbox.seen[0].request.path == path.replace("other", "teapot")
    assert "x-goog-user-project" not in sandbox.seen[0].request.headers


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"private_key": "junk"}, "private key"),
        ({"type": "external_account"}, "type"),
        ({"project_id": "a/../b"}, "project_id"),
    ],
)
def test_a_file_that_is_no_service_account_is_refused(guild, sandbox, rsa_key, changes, cause):
    connect_preset(sandbox, "vertex")
    with pytest.raises(Invalid, match=cause):
        providers.set_credential("tea", "vertex", account_file(rsa_key, **changes), "test")


@pytest.mark.parametrize(
    ("region", "base", "micros"), [("global", "", 4500), ("us-east5", "/v1", 4950)]
)
def test_claude_on_vertex_costs_more_off_the_global_endpoint(
    server, sandbox, bot, region, base, micros
):
    connect_preset(sandbox, "vertex")
    claude = anthropic.AnthropicVertex(
        project_id="teapot", region=region, access_token=bot.key, base_url=server + base
    )
    asked = {"model": "claude-sonnet-4-5@20250929", "messages": MESSAGES}
    sandbox.script(*[act.with_usage({"input_tokens": 1000, "output_tokens": 100})] * 2)
    claude.messages.create(**asked, max_tokens=50)
    list(claude.messages.create(**asked, max_tokens=50, stream=True))
    assert claude.messages.count_tokens(**asked).input_tokens > 0
    assert [(each.cost_micros, each.covered) for each in attempts()] == [(micros, True)] * 2
    assert sandbox.seen[0].request.path.startswith(f"/v1/projects/teapot/locations/{region}/")
