"""Work that ends after its call: background responses, and batches."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import anthropic
import openai
import pytest
from aiohttp import web

from attempts.calls import awaited
from attempts.ledger import verification
from attempts.ledger.holds import stuck_holds
from attempts.ledger.stored import AwaitedWork
from attempts.sandbox.answers import event
from costledger import clock
from guilds import providers
from tests.support import provider as act
from tests.support.cast import (
    PROVIDER_SECRET,
    attempts,
    ends_an_attempt,
    failing_commits,
    line,
    set_rate,
    wait_for,
)
from tests.support.sdks import MESSAGES, Sdks

USAGE = {"input_tokens": 1000, "output_tokens": 100}
HALF_PRICE = [
    line("inputTokens", "1", serviceTier="batch"),
    line("outputTokens", "5", serviceTier="batch"),
]


@pytest.fixture(autouse=True)
def budget(admin):
    set_rate(perMillion="2", outputPerMillion="10", lines=HALF_PRICE)
    admin.put("/limits", currency="USD", dailyBudget="5")
    yield
    assert verification.verify("tea") == []


@pytest.fixture
def worker(time_machine):
    def run(after=timedelta(minutes=6)):
        time_machine.move_to(clock.now() + after)
        return [each.result(30) for each in awaited.check_due_work()]

    return run


def states():
    return [(each.outcome, each.cost_micros, bool(each.hold_micros)) for each in attempts()]


def in_background(sdks, sandbox, **options):
    sandbox.script(act.with_usage(USAGE))
    return sdks.openai.responses.create(
        model="m", input="Hi", background=True, max_output_tokens=500, **options
    )


def test_a_background_response_is_counted_once_when_its_caller_reads_it(sdks, sandbox, worker):
    sandbox.store.is_paused = True
    queued = in_background(sdks, sandbox)
    assert sdks.openai.responses.retrieve(queued.id).status == "queued"
    assert worker(timedelta(minutes=20)) == [False]
    assert states() == [("dispatching", None, True)] and stuck_holds("tea").number == 0
    sandbox.store.is_paused = False
    with ThreadPoolExecutor() as pool:
        assert {
            each.status for each in pool.map(sdks.openai.responses.retrieve, [queued.id] * 5)
        } == {"completed"}
    assert states() == [("success", 3000, False)] and worker() == []


def test_a_worker_asks_after_what_nobody_reads(sdks, sandbox, worker):
    in_background(sdks, sandbox, extra_headers={"OpenAI-Project": "proj_1"})
    assert worker(timedelta(0)) == [] and worker() == [True]
    assert states() == [("success", 3000, False)] and not AwaitedWork.across_guilds.exists()
    asked = sandbox.seen_free[-1].headers
    assert (asked["authorization"], asked["openai-project"]) == (
        f"Bearer {PROVIDER_SECRET}",
        "proj_1",
    )


def test_a_background_stream_that_is_cut_stays_pending(sdks, sandbox, worker):
    queued = sandbox.store.add_in_background(
        {"id": "resp_1", "model": "m", "status": "completed", "output": [], "usage": USAGE}
    )
    gate = act.Gate()
    sandbox.script(act.stream({"type": "response.created", "response": queued}, gate, act.hang_up))
    events = sdks.openai.responses.create(model="m", input="Hi", background=True, stream=True)
    assert next(events).response.id == "resp_1" and attempts()[0].is_awaited
    gate.open()
    with pytest.raises(openai.APIError):
        list(events)
    assert attempts()[0].is_awaited and worker() == [True]
    assert states() == [("success", 3000, False)]


def test_a_background_stream_that_ends_needs_no_question(sdks, sandbox, worker):
    list(in_background(sdks, sandbox, stream=True))
    assert states() == [("success", 3000, False)]
    worker()
    assert sandbox.seen_free == [] and not AwaitedWork.across_guilds.exists()


def test_deleting_cannot_hide_a_cost(sdks, sandbox):
    sandbox.store.is_paused = True
    queued = in_background(sdks, sandbox)
    with pytest.raises(openai.ConflictError):
        sdks.openai.responses.delete(queued.id)
    sandbox.store.is_paused = False
    sdks.openai.responses.delete(queued.id)
    assert states() == [("success", 3000, False)] and not sandbox.store.objects


def test_a_cancelled_or_lost_response_has_an_unknown_cost(sdks, sandbox, worker):
    sdks.openai.responses.cancel(in_background(sdks, sandbox).id)
    sandbox.store.delete(in_background(sdks, sandbox).id)
    assert worker() == [True]
    assert states() == [("failure", None, True), ("uncertain", None, True)]


def test_work_waits_while_its_credential_is_gone(sdks, sandbox, worker):
    in_background(sdks, sandbox)
    providers.remove_credential("tea", "openai", "test")
    assert worker() == [False]
    assert worker(timedelta(days=31)) == [True] and attempts()[0].outcome == "uncertain"


def test_work_is_not_lost_in_an_outage(sdks, sandbox, worker):
    with (
        failing_commits(when=lambda ledger: ledger.work_awaited),
        pytest.raises(openai.APIStatusError, match="424"),
    ):
        in_background(sdks, sandbox)
    wait_for(lambda: attempts()[0].is_awaited)
    with failing_commits(when=ends_an_attempt):
        assert worker() == [False]
    wait_for(lambda: states() == [("success", 3000, False)])


def file_batch(sdks, count, **body):
    body = {"model": "m", "messages": MESSAGES, "max_tokens": 1000} | body
    lines = "\n".join(json.dumps({"custom_id": str(n), "body": body}) for n in range(count))
    file = sdks.openai.files.create(file=("in.jsonl", lines.encode()), purpose="batch")
    return sdks.openai.batches.create(
        input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h"
    )


def set_results(sandbox, batch, *usages):
    bodies = (
        {"model": "m", "choices": [], "service_tier": "default", "usage": each} for each in usages
    )
    lines = [{"response": {"status_code": 200, "body": body}} for body in bodies]
    lines.append({"response": {"status_code": 400, "body": {}}})
    state = sandbox.store.read(batch.id)
    state["request_counts"]["completed"] = len(usages)
    sandbox.store.contents[state["output_file_id"]] = "\n".join(map(json.dumps, lines)).encode()


@pytest.mark.parametrize("is_read", [True, False])
def test_a_batch_is_held_and_then_settled_once_at_the_batch_price(
    sdks, sandbox, worker, admin, is_read
):
    batch = file_batch(sdks, 300)
    assert 300 * 5000 < attempts()[0].hold_micros < 300 * 6000
    assert admin.all_attempts()[0]["gaps"] == ["The provider is still working on it."]
    set_results(sandbox, batch, *[USAGE] * 300)
    if is_read:
        ended = sdks.openai.batches.retrieve(batch.id)
        assert len(sdks.openai.files.content(ended.output_file_id).text.splitlines()) == 301
    assert worker() == ([] if is_read else [True])
    sdks.openai.batches.retrieve(batch.id)
    assert states() == [("success", 300 * 1500, False)] and attempts()[0].covered
    assert admin.summary()["inputTokens"] == "300000"


def test_each_request_of_a_batch_has_its_own_tier_and_fee(sdks, sandbox, worker):
    large = [line("inputTokens", "3", above=1500, serviceTier="batch"), line("requests", "0.01")]
    set_rate(perMillion="2", outputPerMillion="10", lines=HALF_PRICE + large)
    set_results(sandbox, file_batch(sdks, 4), USAGE, USAGE, USAGE, USAGE | {"input_tokens": 2000})
    worker()
    assert states() == [("success", 3 * 1500 + 6500 + 40_000, False)] and attempts()[0].covered


def test_a_batch_past_the_budget_is_not_created(sdks, sandbox):
    with pytest.raises(openai.RateLimitError):
        file_batch(sdks, 1000)
    with pytest.raises(openai.BadRequestError, match="Request 1 of the batch: Object missing"):
        file_batch(sdks, 1, model=None)
    with pytest.raises(openai.NotFoundError):
        sdks.openai.batches.create(
            input_file_id="file_0", endpoint="/v1/embeddings", completion_window="24h"
        )
    assert sandbox.seen == [] and attempts() == []


def test_a_batch_with_results_missing_is_partial_and_one_with_none_is_free(sdks, sandbox, worker):
    batch = file_batch(sdks, 3)
    set_results(sandbox, batch, USAGE, None)
    sdks.openai.batches.cancel(file_batch(sdks, 3).id)
    worker()
    assert [(each.cost_micros, each.covered, each.hold_micros > 0) for each in attempts()] == [
        (1500, False, True),
        (0, True, False),
    ]


def message_batch(sdk, *models):
    params = ({"model": model, "messages": MESSAGES, "max_tokens": 1000} for model in models)
    return sdk.messages.batches.create(
        requests=[{"custom_id": str(n), "params": each} for n, each in enumerate(params)]
    )


def test_a_message_batch_has_an_attempt_for_each_model_and_leaks_no_key(sdks, server, sandbox, bot):
    set_rate(
        model="n",
        perMillion="20",
        outputPerMillion="100",
        lines=[
            line("inputTokens", "0", serviceTier="batch"),
            line("outputTokens", "50", serviceTier="batch"),
        ],
    )
    sdk = anthropic.Anthropic(api_key=bot.key, base_url=f"{server}/p/anthropic")
    batch = message_batch(sdk, "m", "n", "m")
    assert states() == [("dispatching", None, True)] * 2
    assert len(list(sdk.messages.batches.results(batch.id))) == 3
    url = f"{server}/p/anthropic/v1/messages/batches/{batch.id}/results"
    assert (
        sdk.messages.batches.retrieve(batch.id).results_url
        == sdk.messages.batches.list().data[0].results_url
        == url
    )
    assert not any(bot.key in str(each.headers) for each in sandbox.seen_free)
    first, second = attempts()
    assert (first.model, first.output_tokens, first.cost_micros) == (
        "m",
        40,
        first.input_tokens + 200,
    )
    assert (second.model, second.cost_micros, second.correlation_id) == (
        "n",
        1000,
        first.correlation_id,
    )


def test_a_batch_is_refused_whole_if_one_of_its_models_is(sdks, sandbox):
    with pytest.raises(anthropic.PermissionDeniedError, match="unpriced"):
        message_batch(sdks.anthropic, "m", "unpriced")
    assert sandbox.seen == [] and states() == [("failure", None, False)]


def test_a_result_is_priced_as_its_own_request_asked(sdks, sandbox, worker):
    in_us = [
        line("inputTokens", "3", serviceTier="batch", region="us"),
        line("outputTokens", "5", serviceTier="batch", region="us"),
    ]
    set_rate(model="n", perMillion="2", outputPerMillion="10", lines=HALF_PRICE + in_us)
    asked = {"a": {"model": "m"}, "b": {"model": "n"}, "c": {"model": "n", "inference_geo": "us"}}
    batch = sdks.anthropic.messages.batches.create(
        requests=[
            {"custom_id": name, "params": params | {"max_tokens": 9}}
            for name, params in asked.items()
        ]
    )
    result = {
        "type": "succeeded",
        "message": {"model": "unlike-either", "content": [], "usage": USAGE},
    }
    sandbox.store.contents[batch.id] = "\n".join(
        json.dumps({"custom_id": name, "result": result}) for name in "cba"
    ).encode()
    worker()
    assert [(each.model, each.cost_micros, each.covered) for each in attempts()] == [
        ("m", 1500, True),
        ("n", 1500 + 3500, True),
    ]


def test_two_responses_with_one_id_both_end(sdks, sandbox):
    queued = sandbox.store.add_in_background(
        {"id": "same", "model": "m", "status": "completed", "output": [], "usage": USAGE}
    )
    sandbox.script(act.reply(queued), act.reply(queued))
    in_background(sdks, sandbox), in_background(sdks, sandbox)
    sdks.openai.responses.retrieve("same")
    assert states() == [("success", 3000, False)] * 2


def test_a_servers_own_worker_settles_a_batch_that_nobody_reads(spawn, provider, bot):
    file_batch(Sdks(spawn.serve().url, bot.key), 2)
    assert attempts()[0].is_awaited
    wait_for(lambda: attempts()[0].covered, seconds=60)


def test_a_stream_that_is_resumed_to_its_end_settles_its_response(sdks, sandbox, monkeypatch):
    queued, answer = in_background(sdks, sandbox), sandbox.answer_free

    async def resuming(request, match):
        if "stream" not in request.query:
            return await answer(request, match)
        last = {"type": "response.completed", "response": sandbox.store.read(queued.id)}
        return web.Response(body=event(last), content_type="text/event-stream")

    monkeypatch.setattr(sandbox, "answer_free", resuming)
    [last] = sdks.openai.responses.retrieve(queued.id, stream=True, starting_after=0)
    assert last.type == "response.completed" and states() == [("success", 3000, False)]
