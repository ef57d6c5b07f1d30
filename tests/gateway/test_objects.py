"""Free routes, and the objects of guilds that share the operator's credential."""

import json
from datetime import timedelta

import anthropic
import httpx
import openai
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from attempts import retention
from attempts.protocols.references import named_in_request
from costledger import clock
from costledger.errors import Invalid
from guilds import keys, providers
from guilds.directory import create_guild
from guilds.models import HOUSE
from tests.support import provider as act
from tests.support.cast import Api, attempts, command, connect_providers
from tests.support.sdks import MESSAGES


@pytest.fixture
def fleet(server, sandbox, guild):
    """Gives an SDK for either of two guilds."""
    connect_providers(HOUSE, sandbox)
    key = Api.service("tea").key
    create_guild("coffee", "Coffee", "test")
    keys.attach_service_key("coffee", "fleet", "test")

    def sdk(guild_id, kind=openai.OpenAI, base="/v1"):
        return kind(
            base_url=server + base, api_key=key, default_headers={"X-Costledger-Guild": guild_id}
        )

    return sdk


def upload(sdk, content=b"text"):
    return sdk.files.create(file=("a.txt", content), purpose="user_data")


def test_free_routes_pass_with_no_attempt(sdks, sandbox):
    content = bytes(range(256)) * 80_000
    file = upload(sdks.openai, content)
    assert sdks.openai.files.content(file.id).content == content
    assert [each.id for each in sdks.openai.files.list()] == [file.id]
    assert sdks.openai.files.delete(file.id).deleted
    assert not sdks.openai.moderations.create(input="Hi").results[0].flagged
    assert sdks.openai.responses.input_tokens.count(model="m", input="Hi").input_tokens
    assert sdks.openai.conversations.retrieve(sdks.openai.conversations.create().id)
    assert sdks.openai.vector_stores.create(name="a") and sdks.openai.models.retrieve(
        "meta/llama:8b"
    )
    assert sdks.anthropic.messages.count_tokens(model="m", messages=MESSAGES).input_tokens
    assert sdks.anthropic.beta.files.upload(file=("a.txt", b"text")).id
    assert "anthropic-version" in sandbox.seen_free[-1].headers
    assert attempts() == [] and sandbox.seen == []


@pytest.mark.parametrize(
    ("request_line", "status", "reason"),
    [
        ("POST /v1/fine_tuning/jobs", 404, "may be billed"),
        ("POST /v1/containers", 404, "may be billed"),
        ("POST /v1/interactions", 404, "may be billed"),
        ("POST /async-invoke", 404, "may be billed"),
        ("DELETE /v1/models/ft:m", 405, "takes GET"),
        ("POST /v1beta/models/m:batchGenerateContent", 404, "may be billed"),
        ("POST /v1/realtime/client_secrets", 403, "spend past the ledger"),
        ("POST /v1alpha/auth_tokens", 403, "spend past the ledger"),
        ("GET /v1/realtime", 403, "attempts/record"),
        ("GET /v1/models/%2E%2E/files", 404, "may be billed"),
        ("GET /v1/models/a%2F..%2F..%2Ffiles", 404, "may be billed"),
        ("POST /v1beta/models/m:generateContent;x:countTokens", 404, "may be billed"),
        ("POST /model/m/invoke%2Fcount-tokens", 404, "may be billed"),
    ],
)
def test_what_might_spend_past_the_ledger_is_refused(
    sdks, sandbox, bot, request_line, status, reason
):
    method, path = request_line.split()
    refused = httpx.request(method, sdks.url + path, headers=bot.headers)
    assert refused.status_code == status and reason in refused.text
    assert sandbox.seen == sandbox.seen_free == []


def test_a_socket_is_told_how_to_record_its_usage(spawn, bot):
    server = spawn.serve()
    with pytest.raises(InvalidStatus) as raised:
        connect(
            f"ws{server.url.removeprefix('http')}/v1/realtime?model=m",
            additional_headers=bot.headers,
            proxy=None,
        )
    assert b"attempts/record" in raised.value.response.body


@pytest.mark.parametrize("streams", [False, True])
def test_only_the_guild_that_made_a_response_continues_it(fleet, streams):
    tea, coffee = fleet("tea"), fleet("coffee")
    made = tea.responses.create(model="m", input="A secret", stream=streams)
    response = list(made)[-1].response if streams else made
    for asked in (
        {"input": "Go on", "previous_response_id": response.id},
        {"input": [{"type": "item_reference", "id": response.output[0].id}]},
    ):
        tea.responses.create(model="m", **asked)
        with pytest.raises(openai.NotFoundError, match="has no object"):
            coffee.responses.create(model="m", **asked)
        with pytest.raises(openai.NotFoundError):
            coffee.responses.input_tokens.count(model="m", **asked)
    assert attempts("coffee") == []


def test_another_guilds_objects_are_not_found_by_any_way(fleet, sandbox):
    tea, coffee = fleet("tea"), fleet("coffee")
    file, store = upload(tea), tea.vector_stores.create()
    response, conversation = tea.responses.create(model="m", input="Hi"), tea.conversations.create()
    naming = {
        "model": "m",
        "messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": file.id}}]}],
    }
    own_store = coffee.vector_stores.create()
    batch_of_naming = upload(coffee, json.dumps({"body": naming}).encode())
    batch = {"endpoint": "/v1/chat/completions", "completion_window": "24h"}
    ways = [
        lambda sdk: sdk.files.content(file.id),
        lambda sdk: sdk.responses.retrieve(response.id),
        lambda sdk: sdk.chat.completions.create(**naming),
        lambda sdk: sdk.responses.create(
            model="m", input="Hi", conversation={"id": conversation.id}
        ),
        lambda sdk: sdk.responses.create(
            model="m", tools=[{"type": "file_search", "vector_store_ids": [store.id]}]
        ),
        lambda sdk: sdk.files.delete(file.id),
    ]
    only_refused = [
        lambda sdk: sdk.vector_stores.files.create(own_store.id, file_id=file.id),
        lambda sdk: sdk.batches.create(input_file_id=file.id, **batch),
        lambda sdk: sdk.batches.create(input_file_id=batch_of_naming.id, **batch),
    ]
    for way in ways + only_refused:
        with pytest.raises(openai.NotFoundError, match="has no object"):
            way(coffee)
    for way in ways:
        way(tea)
    with pytest.raises(openai.PermissionDeniedError, match="credential of its own"):
        coffee.files.list()


def test_a_batch_and_its_results_belong_to_its_guild(fleet):
    tea, coffee = fleet("tea"), fleet("coffee")
    file = upload(tea, json.dumps({"custom_id": "a", "body": {"model": "m"}}).encode())
    batch = tea.batches.create(
        input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h"
    )
    output = tea.batches.retrieve(batch.id).output_file_id
    assert tea.files.content(output).text and attempts()[0].outcome == "success"
    for read, object_id in ((coffee.batches.retrieve, batch.id), (coffee.files.content, output)):
        with pytest.raises(openai.NotFoundError):
            read(object_id)


def test_what_a_call_makes_is_its_guilds_but_not_what_a_model_only_names(fleet, sandbox):
    tea, coffee = (fleet(name, anthropic.Anthropic, "") for name in ("tea", "coffee"))
    made, named = sandbox.store.add_file(b"a")["id"], sandbox.store.add_file(b"b")["id"]
    result = {
        "type": "bash_code_execution_tool_result",
        "content": {"content": [{"file_id": made}]},
    }
    call = {"type": "tool_use", "id": "t", "name": "open", "input": {"file_id": named}}
    sandbox.script(act.altered(content=[result, call], container={"id": "box"}))
    asked = {
        "model": "m",
        "max_tokens": 5,
        "messages": [*MESSAGES, {"role": "assistant", "content": [call]}],
    }
    tea.messages.create(**asked)
    tea.messages.create(**asked, container="box")
    assert tea.beta.files.download(made).read() == b"a"
    for way in (
        lambda: tea.beta.files.download(named),
        lambda: coffee.messages.create(**asked, container="box"),
    ):
        with pytest.raises(anthropic.NotFoundError):
            way()


def test_a_response_makes_its_guild_owner_of_nothing_that_it_only_names(fleet, sandbox):
    tea, file = fleet("tea"), upload(fleet("coffee"))
    cited = {"type": "output_text", "annotations": [{"type": "file_citation", "file_id": file.id}]}
    output = [
        {"type": "tool_search_call", "arguments": {"file_id": file.id}},
        {"type": "message", "content": [cited]},
    ]
    sandbox.script(act.altered(output=output))
    tea.responses.create(model="m", input="Hi")
    with pytest.raises(openai.NotFoundError):
        tea.files.content(file.id)


def test_no_guild_adds_to_a_conversation_that_all_can_read(fleet):
    command("object", "give", "--house", "openai", "conv_1")
    with pytest.raises(openai.NotFoundError):
        fleet("tea").responses.create(model="m", input="Hi", conversation={"id": "conv_1"})


def test_an_object_of_no_known_owner_is_reached_once_the_operator_gives_it(fleet, sandbox):
    tea, coffee = fleet("tea"), fleet("coffee")
    old, common = sandbox.store.add_file(b"a")["id"], sandbox.store.add_file(b"b")["id"]
    with pytest.raises(openai.NotFoundError):
        tea.files.retrieve(old)
    command("object", "give", "tea", "openai", old)
    command("object", "give", "--house", "openai", common)
    assert tea.files.retrieve(old) and coffee.files.retrieve(common)
    assert command("object", "list", "tea") == f"openai\t{old}\n"
    command("object", "take", "tea", "openai", old)
    for way in (lambda: tea.files.retrieve(old), lambda: coffee.files.delete(common)):
        with pytest.raises(openai.NotFoundError):
            way()


def test_a_guilds_own_credential_reaches_all_that_it_may(fleet, sandbox):
    providers.set_credential("tea", "openai", "its-own", "test")
    old = sandbox.store.add_file(b"a")["id"]
    assert fleet("tea").files.retrieve(old) and fleet("tea").files.list()


def test_a_response_is_forgotten_with_its_attempt_and_a_file_is_not(fleet, time_machine):
    file = upload(fleet("tea"))
    fleet("tea").responses.create(model="m", input="Hi")
    time_machine.move_to(clock.now() + timedelta(days=102))
    retention.clean_up()
    assert command("object", "list", "tea") == f"openai\t{file.id}\n"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (r'{"\u0070revious_response_id": "a"}', {"a"}),
        (
            '{"input": [{"id": "a"}, {"type": "reasoning", "id": "b"}, {"id": "c", "content": ""}]}',
            {"a", "b"},
        ),
        ('{"prompt": {"variables": {"metadata": {"file_id": "a"}}}}', {"a"}),
        ('{"type": "tool_use", "input": [{"content": [{"file_id": "a"}]}]}', {"a"}),
        (
            '{"tools": [{"container": {"type": "auto", "file_ids": ["a"]}}, {"container": "b"}]}',
            {"a", "b"},
        ),
        (
            '{"thread": {"previous_message_id": "a"}, "messages": [{"audio": {"id": "b"}}]}',
            {"a", "b"},
        ),
        ('{"cached_content": "projects/p/locations/l/cachedContents/a"}', {"a"}),
        (
            '{"parts": [{"fileData": {"fileUri": "gs://b/a"}}, {"fileData": {"fileUri": "https://tea.example/a"}}]}',
            {"gs://b/a"},
        ),
        ('{"file_uri": "https://storage.googleapis.com/a"}', {"https://storage.googleapis.com/a"}),
        (
            '{"prompt": {"id": "a", "variables": {"conversation": "Hi"}}, "voice": {"id": "b"}}',
            {"a", "b"},
        ),
        ('{"skills": [{"skill_id": "skill_a"}, {"skill_id": "pptx"}]}', {"skill_a"}),
        (
            '{"documents": [{"file_id": "a"}], "input": [{"type": "x", "arguments": {"container": "b"}}]}',
            set(),
        ),
        ('{"source": {"s3Location": {"uri": "s3://a"}}}', {"s3://a"}),
        (
            '{"metadata": {"file_id": "a"}, "tools": [{"parameters": {"default": {"container": "a"}}}]}',
            set(),
        ),
        (
            '{"functionCall": {"args": {"file_id": "a"}}, "toolUse": {"input": {"file_id": "a"}}}',
            set(),
        ),
    ],
)
def test_what_a_body_names(body, named):
    assert named_in_request(body.encode()).keys() == named


def test_a_second_member_of_one_name_cannot_hide_the_first():
    with pytest.raises(Invalid, match="two members"):
        named_in_request(b'{"previous_response_id": "a", "previous_response_id": null}')
