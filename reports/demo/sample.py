"""A labelled sample guild, with 90 days of varied traffic recorded through the real ledger."""

import random
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any
from uuid import UUID

from attempts.intake.backfill import Backfill, PastAttempt
from attempts.limits.caps import Limits
from attempts.limits.editing import change_limits
from attempts.limits.models import QuotaDay
from attempts.limits.scopes import WholeGuild
from attempts.sandbox.server import Sandbox
from costledger import clock, wire
from costledger.wire import Changes
from guilds import directory, keys, providers
from guilds.access import Principal
from guilds.models import ApiKey, Guild, Role
from pricing.rates.revisions import revise
from pricing.rates.shapes import RateLine, RateTerms, When
from pricing.usage import UsageJson
from reports.demo.rates import schedule_a_price_cut
from reports.hosting.simulation import Simulation
from reports.receipts.sealing import seal_due_days

GUILD_ID = "demo"
SELF_HOSTING_ID = "self-hosting"
ACTOR = "demo"

_PRICES: dict[str, dict[str, Any]] = {
    "jev-latest": {"per_million": "0.042"},
    "sample-small": {
        "per_million": "0.15",
        "output_per_million": "0.6",
        "cache_read_per_million": "0.075",
        "lines": [
            RateLine("inputTokens", "0.075", when=When("flex")),
            RateLine("cacheReadTokens", "0.0375", when=When("flex")),
            RateLine("outputTokens", "0.3", when=When("flex")),
        ],
    },
    "sample-large": {
        "per_million": "3",
        "output_per_million": "15",
        "cache_read_per_million": "0.3",
        "cache_write_per_million": "3.75",
        "lines": [RateLine("webSearches", "10", per=1000)],
    },
    "sample-transcribe": {"lines": [RateLine("audioSeconds", "0.006", per=60)]},
}
# Weight, model, protocol, purpose, key, and the usual input and output tokens.
_TRAFFIC = (
    (70, "jev-latest", "jev", "moderation", "moderation-bot", 900, 40),
    (5, "jev-latest", "jev", "rule_test", "rule-editor", 400, 40),
    (17, "sample-small", "openai", "general", "help-bot", 6000, 500),
    (7, "sample-large", "anthropic", "general", "help-bot", 9000, 700),
    (3, "sample-transcribe", "openai", "moderation", "moderation-bot", 0, 0),
    (4, "gpt-4o-mini", "openai", "general", "help-bot", 3000, 400),  # At its list price.
    (1, "sample-preview", "openai", "general", "help-bot", 2000, 300),
)


def prepare(sandbox: Sandbox) -> str:
    """Make or top up the sample guild, point it at this sandbox, and return a new key."""
    if not Guild.objects.filter(id=GUILD_ID).exists():
        _create_guild()
    for protocol in ("jev", "openai", "anthropic"):
        name = f"sandbox-{protocol}"
        url = sandbox.base_url(protocol)  # The preset of the same name gives all but the address.
        providers.save_provider(
            name, protocol, url, ACTOR, new=False, preset=protocol, list_prices=True
        )
        providers.set_credential(GUILD_ID, name, "sandbox", ACTOR)
    backfill = Backfill(GUILD_ID)
    filled = set(QuotaDay.objects.of(GUILD_ID).values_list("day", flat=True))
    days = [
        d for d in clock.days(clock.window_start(), clock.today() + clock.DAY) if d not in filled
    ]
    now = clock.format_time(clock.now() - timedelta(minutes=1))
    backfill.commit([backfill.step(a) for day in days for a in _day(day) if a.started_at < now])
    if not Guild.objects.filter(id=SELF_HOSTING_ID).exists():
        guild = directory.create_guild(
            SELF_HOSTING_ID, "Self-hosting sample", ACTOR, simulated=True
        )
        list(Simulation(guild.id, days=8, requests=10_000, seed=1, endpoint_hours=24).run())
        list(seal_due_days(guild))
    if ApiKey.objects.of(GUILD_ID).filter(name="try-it").exists():
        keys.revoke_key(GUILD_ID, "try-it", ACTOR)
    return keys.create_key(GUILD_ID, "try-it", Role.ADMIN, ACTOR)


def _create_guild() -> None:
    directory.create_guild(GUILD_ID, "Sample guild", ACTOR, simulated=True)
    since = (clock.window_start() - clock.DAY).isoformat()
    for model, prices in _PRICES.items():
        terms = RateTerms(
            model=model, currency="USD", effective_at=since, note="Sample price", **prices
        )
        revise(GUILD_ID, terms, 0, ACTOR)
    schedule_a_price_cut(GUILD_ID, "sample-large", ACTOR)
    budget = Changes.of(Limits, currency="USD", monthly_budget="15")
    change_limits(Principal.operator(GUILD_ID, ACTOR), WholeGuild(GUILD_ID), budget)


def _day(day: date) -> Iterator[PastAttempt]:
    chance = random.Random(day.toordinal())
    age = (clock.today() - day).days
    volume = (110 - age / 2) * (1.35 if day.weekday() >= 5 else 1) * chance.uniform(0.8, 1.2)
    for _ in range(round(volume)):
        yield from _request(
            chance, clock.midnight(day) + timedelta(seconds=chance.randrange(86_000))
        )


def _request(chance: random.Random, at: datetime) -> Iterator[PastAttempt]:
    [(_, model, protocol, purpose, key, inputs, outputs)] = chance.choices(
        _TRAFFIC, [weight for weight, *_ in _TRAFFIC]
    )
    correlation_id = UUID(int=chance.getrandbits(128), version=4)
    usage = _usage(chance, model, inputs, outputs)

    def attempt(seconds: int, outcome: Any, **fields: Any) -> PastAttempt:
        return PastAttempt(
            id=UUID(int=chance.getrandbits(128), version=4),
            correlation_id=correlation_id,
            model=model,
            provider=f"sandbox-{protocol}",
            purpose=purpose,  # type: ignore[arg-type]
            key=key,
            rule_ids=["spam", "scam"] if protocol == "jev" else [],
            analysis_kind="text" if protocol == "jev" else None,
            outcome=outcome,
            started_at=clock.format_time(at + timedelta(seconds=seconds)),
            **fields,
        )

    trouble = chance.random()
    if trouble < 0.005:
        yield attempt(0, "uncertain", error="timeout")
    elif trouble < 0.02:
        yield attempt(0, "failure", error="http_529")
    yield attempt(1, "success", usage=usage, retry=int(trouble < 0.02))
    if purpose == "moderation" and chance.random() < 0.08:
        yield attempt(2, "success", usage=usage, verification=True)


def _usage(chance: random.Random, model: str, inputs: int, outputs: int) -> UsageJson:
    if model == "sample-transcribe":
        return wire.convert({"audioSeconds": round(chance.uniform(3, 90), 1)}, UsageJson)
    input_tokens = round(inputs * chance.lognormvariate(0, 0.5))
    usage: dict[str, Any] = {
        "inputTokens": input_tokens,
        "outputTokens": round(outputs * chance.uniform(0.5, 1.5)),
    }
    if model != "jev-latest" and chance.random() < 0.4:
        usage["cacheReadTokens"] = input_tokens // 2
    if model == "sample-small" and chance.random() < 0.2:
        usage["serviceTier"] = "flex"
    if model == "sample-large" and chance.random() < 0.25:
        usage["webSearches"] = chance.randint(1, 3)
    if model == "sample-large" and chance.random() < 0.03:
        usage["codeExecutions"] = 1  # It has no price, which shows a gap.
    return wire.convert(usage, UsageJson)
