"""Calls recorded from real providers, replayed with no price typed."""

import base64
import gzip
import io
import json
import random
from decimal import Decimal
from statistics import median

import httpx
import pytest
from django.db import transaction

from attempts.dispatch.dispatcher import Upstream
from attempts.intake.gateway.requests import read_call
from attempts.ledger import verification
from attempts.ledger.steps import Finalize, Reserve
from attempts.ledger.transaction import LedgerTransaction
from attempts.protocols import matches_of
from attempts.protocols.routes import Target
from attempts.protocols.streams import EventStream, read_reply
from attempts.values.rows import Caller
from costledger.errors import Refusal
from tests.support import provider as act
from tests.support.cast import connect_preset

# The day and hour at which the recordings' references were worked out.
PRICED_AT = "2027-01-04T12:00:00Z"


def reply_of(exchange):
    return base64.b64decode(exchange.get("replyBase64", "")) or exchange["reply"].encode()


def replay(exchange, client, sandbox):
    body = reply_of(exchange)
    sandbox.reset()
    sandbox.script(act.reply(body, **{"content-type": exchange["contentType"]}))
    reply = client.post(f"/p/{exchange['preset']}{exchange['path']}", json=exchange["request"])
    assert sandbox.seen[0].request.rel_url.raw_path_qs == exchange["path"]
    assert sandbox.seen[0].payload.items() >= exchange["request"].items()
    assert reply.content == body or "stream_options" not in exchange["request"]
    return reply.headers.get("x-costledger-attempt-id")


def is_right(attempt, exchange):
    """The reference leaves out tools, steps, service tiers, and Mistral's own count of cached tokens."""
    difference = int(attempt["costMicros"]) - int(exchange["costMicros"])
    if exchange["preset"] == "mistral" and "num_cached_tokens" in exchange["reply"]:
        prices = {line["unit"]: Decimal(line["price"]) for line in attempt["lines"]}
        saving = prices["inputTokens"] - prices.get("cacheReadTokens", 0)
        difference += (attempt["cacheReadTokens"] or 0) * saving
    if attempt["serviceTier"] == "flex":
        difference += int(attempt["costMicros"])
    has_more = any(line["per"] < 10**6 or "model" in line for line in attempt["lines"])
    return abs(difference) <= 1 or (difference > 0 and has_more and exchange["mayCostMore"])


def test_recorded_calls_are_priced_with_no_set_up(samples, server, sandbox, admin, time_machine):
    time_machine.move_to(PRICED_AT)
    with gzip.open(samples / "exchanges.jsonl.gz") as lines:
        exchanges = list(map(json.loads, lines))
    for name in {each["preset"] for each in exchanges}:
        connect_preset(sandbox, name)
    with httpx.Client(base_url=server, headers=admin.headers) as client:
        ids = [replay(exchange, client, sandbox) for exchange in exchanges]
    by_id = {each["id"]: each for each in admin.all_attempts()}
    pairs = [(by_id[id], exchange) for id, exchange in zip(ids, exchanges, strict=True) if id]

    covered = [(attempt, exchange) for attempt, exchange in pairs if attempt["covered"]]
    assert [attempt for attempt, exchange in covered if not is_right(attempt, exchange)] == []
    assert len(covered) >= 0.97 * len(exchanges) > 700
    assert all(attempt["gaps"] for attempt, _ in pairs if not attempt["covered"])
    sources = {(attempt["costSource"], exchange["costFrom"]) for attempt, exchange in covered}
    assert sources == {("list", "catalogue"), ("provider", "provider")}
    assert verification.verify("tea") == []


def test_a_recorded_stream_reads_the_same_however_it_is_cut(samples):
    with gzip.open(samples / "exchanges.jsonl.gz") as lines:
        streams = [each for each in map(json.loads, lines) if "stream" in each["contentType"]]
    chance = random.Random(1)
    for exchange in streams:
        path, _, query = exchange["path"].partition("?")
        _, route, places = next(each for each in matches_of(path) if each.route.methods == "POST")
        endpoint, body = route.action, reply_of(exchange)
        request = endpoint.read_request(
            json.dumps(exchange["request"]).encode(), Target(path, places, f"?{query}")
        )
        request.asking_for_usage, headers = None, {"content-type": exchange["contentType"]}
        whole = read_reply(endpoint, request, body, headers)
        assert whole.usage.is_known
        for longest in (3, 50, 3000):
            stream = (endpoint.framing(request, headers) or EventStream)(endpoint.reader(request))
            passed, source = b"", io.BytesIO(body)
            while piece := source.read(chance.randint(1, longest)):
                passed += stream.feed(piece)
            assert passed + stream.close() + stream.held == body
            assert stream.held and stream.completion() == whole
    assert len(streams) > 50


@pytest.mark.parametrize("budget", ["1000000", "1"])
def test_a_recorded_call_seldom_costs_more_than_its_hold(
    samples, guild, sandbox, admin, time_machine, budget
):
    """With `-s` it prints the figures for docs/limits.md. Each call finds the budget unspent."""
    time_machine.move_to(PRICED_AT)
    with gzip.open(samples / "exchanges.jsonl.gz") as lines:
        exchanges = list(map(json.loads, lines))
    for name in {each["preset"] for each in exchanges}:
        connect_preset(sandbox, name)
    admin.put("/limits", currency="USD", monthlyBudget=budget)
    pairs = [pair for pair in map(hold_and_cost, exchanges) if pair and pair[1]]
    passed = sum(cost > hold for hold, cost in pairs)
    print(
        f"{passed} of {len(pairs)} passed; median ratio {median(hold / cost for hold, cost in pairs):.0f}"
    )
    assert len(pairs) > 650 and passed <= len(pairs) / 200


def hold_and_cost(exchange):
    path, _, query = exchange["path"].partition("?")
    protocol, route, places = next(
        each for each in matches_of(path) if each.route.methods == "POST"
    )
    upstream, body = (
        Upstream(exchange["preset"], protocol, "", ""),
        json.dumps(exchange["request"]).encode(),
    )
    call = read_call(route.action, upstream, {}, Target(path, places, f"?{query}"), body)
    ended = read_reply(
        route.action, call.request, reply_of(exchange), {"content-type": exchange["contentType"]}
    )
    caller = Caller("tea")
    steps = (
        Reserve(caller=caller, item=call.reservation, endpoint=route.action.name, claim="a"),
        Finalize(caller, call.reservation.id, ended),
    )
    with transaction.atomic():  # Never saved.
        held, final = map(LedgerTransaction.for_steps(steps).run, steps)
    return None if isinstance(held, Refusal) else (held.hold_micros, final.cost_micros)
