"""Calls recorded from real providers, replayed with no price typed."""

import base64
import gzip
import json
from decimal import Decimal

import httpx

from attempts.ledger import verification
from guilds import providers
from guilds.presets import PRESETS
from tests.support import provider as act
from tests.support.cast import PROVIDER_SECRET

# The day and hour at which the recordings' references were worked out.
PRICED_AT = "2027-01-04T12:00:00Z"


def replay(exchange, client, sandbox):
    body = base64.b64decode(exchange.get("replyBase64", "")) or exchange["reply"].encode()
    sandbox.reset()
    sandbox.script(act.reply(body, **{"content-type": exchange["contentType"]}))
    reply = client.post(f"/p/{exchange['preset']}{exchange['path']}", json=exchange["request"])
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
        exchanges = [each for each in map(json.loads, lines) if each["preset"] in PRESETS]
    for name in {each["preset"] for each in exchanges}:
        protocol = PRESETS[name].protocol
        url = sandbox.base_url(protocol)
        providers.save_provider(
            name, protocol, url, "test", new=True, preset=name, list_prices=True
        )
        providers.set_credential("tea", name, PROVIDER_SECRET, "test")
    with httpx.Client(base_url=server, headers=admin.headers) as client:
        ids = [replay(exchange, client, sandbox) for exchange in exchanges]
    by_id = {each["id"]: each for each in admin.all_attempts()}
    pairs = [(by_id[id], exchange) for id, exchange in zip(ids, exchanges, strict=True) if id]

    covered = [(attempt, exchange) for attempt, exchange in pairs if attempt["covered"]]
    assert [attempt for attempt, exchange in covered if not is_right(attempt, exchange)] == []
    assert len(covered) >= 0.96 * len(exchanges) > 400
    assert all(attempt["gaps"] for attempt, _ in pairs if not attempt["covered"])
    sources = {(attempt["costSource"], exchange["costFrom"]) for attempt, exchange in covered}
    assert sources == {("list", "catalogue"), ("provider", "provider")}
    assert verification.verify("tea") == []
