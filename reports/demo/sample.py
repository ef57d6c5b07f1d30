"""A labelled sample guild, with 90 days of varied traffic recorded through the real ledger."""

import random
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from msgspec.structs import asdict, replace

from attempts.intake.backfill import Backfill, PastAttempt
from attempts.ledger.steps import Record
from attempts.ledger.transaction import LedgerTransaction
from attempts.limits.caps import Limits
from attempts.limits.editing import change_limits
from attempts.limits.models import QuotaDay
from attempts.limits.scopes import WholeGuild
from attempts.sandbox.server import Sandbox
from attempts.values.reservation import Purpose
from attempts.values.rows import AttemptRow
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


class _Traffic(NamedTuple):
    weight: int
    model: str
    protocol: str
    purpose: Purpose
    key: str
    task: str
    usual_input: int = 0
    usual_output: int = 0


_TRAFFIC = (
    _Traffic(70, "jev-latest", "jev", "moderation", "moderation-bot", "check-message", 9000, 40),
    _Traffic(5, "jev-latest", "jev", "rule_test", "rule-editor", "check-message", 400, 40),
    _Traffic(30, "sample-small", "openai", "general", "help-bot", "answer", 18_000, 900),
    _Traffic(6, "sample-large", "anthropic", "general", "help-bot", "answer", 4000, 500),
    _Traffic(3, "sample-large", "anthropic", "general", "help-bot", "summarize", 5000, 400),
    _Traffic(6, "sample-transcribe", "openai", "moderation", "moderation-bot", "check-voice"),
    # At its list price.
    _Traffic(12, "gpt-4o-mini", "openai", "general", "help-bot", "translate", 9000, 3000),
)
_UNPRICED = _Traffic(0, "sample-preview", "openai", "general", "help-bot", "answer", 2000, 300)
# A spike to find the cause of: one afternoon, summaries were given whole channels to read.
_SPIKE = _Traffic(0, "sample-large", "anthropic", "general", "help-bot", "summarize", 60_000, 400)
_SPIKE_DAYS_AGO = 5


class _Timed(Record, kw_only=True):
    """A call that is recorded afterwards has no duration, and these stand for live ones."""

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        ended = super().apply(ledger)
        took = timedelta(milliseconds=120 + self.id.int % 300 + 7 * (ended.output_tokens or 0))
        return ledger.put(ended, replace(ended, completed_at=ended.started_at + took), alert=False)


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
    past = [each for day in days for each in _day(day) if each.started_at < now]
    records: Any = map(backfill.step, past)
    backfill.commit([_Timed(**asdict(record)) for record in records])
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
    budget = Changes.of(Limits, currency="USD", monthly_budget="25")
    change_limits(Principal.operator(GUILD_ID, ACTOR), WholeGuild(GUILD_ID), budget)


def _day(day: date) -> Iterator[PastAttempt]:
    chance = random.Random(day.toordinal())
    age = (clock.today() - day).days
    volume = (110 - age / 2) * (1.35 if day.weekday() >= 5 else 1) * chance.uniform(0.8, 1.2)
    midnight, weights = clock.midnight(day), [each.weight for each in _TRAFFIC]
    for traffic in chance.choices(_TRAFFIC, weights, k=round(volume)):
        seconds = int(chance.triangular(0, 86_000, 68_000))
        yield from _request(chance, traffic, midnight + timedelta(seconds=seconds))
    unusual = {_SPIKE_DAYS_AGO: [_SPIKE] * 5, 2: [_UNPRICED] * 3, 16: [_UNPRICED] * 2}
    for traffic in unusual.get(age, ()):
        yield from _request(chance, traffic, midnight + timedelta(hours=chance.uniform(14, 16)))


def _request(chance: random.Random, traffic: _Traffic, at: datetime) -> Iterator[PastAttempt]:
    _, model, protocol, purpose, key, task, inputs, outputs = traffic
    correlation_id = UUID(int=chance.getrandbits(128), version=4)
    usage = _usage(chance, model, inputs, outputs)

    def attempt(seconds: int, outcome: Any, **fields: Any) -> PastAttempt:
        return PastAttempt(
            id=UUID(int=chance.getrandbits(128), version=4),
            correlation_id=correlation_id,
            model=model,
            provider=f"sandbox-{protocol}",
            purpose=purpose,
            task=task,
            key=key,
            rule_ids=["spam", "scam"] if protocol == "jev" else [],
            analysis_kind="text" if protocol == "jev" else None,
            outcome=outcome,
            started_at=clock.format_time(at + timedelta(seconds=seconds)),
            **fields,
        )

    trouble = chance.random()
    if trouble < 0.001:
        yield attempt(0, "uncertain", error="timeout")
    elif trouble < 0.003:
        yield attempt(0, "failure", error="http_529")
    yield attempt(1, "success", usage=usage, retry=int(trouble < 0.003))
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
    if model == "sample-large" and chance.random() < 0.005:
        usage["codeExecutions"] = 1  # It has no price, which shows a gap.
    return wire.convert(usage, UsageJson)
