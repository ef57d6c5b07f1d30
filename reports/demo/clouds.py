"""The sample guild's providers on the three clouds, with a few calls a day at list prices."""

import random
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple
from uuid import UUID

from attempts.intake.backfill import Backfill, PastAttempt
from attempts.sandbox.server import Sandbox
from costledger import clock, wire
from guilds import providers
from pricing.usage import UsageJson
from reports.demo.sample import ACTOR, GUILD_ID

DAYS = 30
CALLS_PER_DAY = 3


class Cloud(NamedTuple):
    protocol: str  # And its preset.
    model: str  # As a request names it.
    alias_of: str = ""

    @property
    def provider(self) -> str:
        return f"sandbox-{self.protocol}"


CLOUDS = (
    Cloud("gemini", "gemini-3.5-flash-lite"),
    Cloud("azure", "support-chat", alias_of="gpt-4o-mini"),
    Cloud("bedrock", "us.amazon.nova-lite-v1:0"),
)


def prepare(sandbox: Sandbox) -> None:
    """Point the sample guild's clouds at this sandbox, and top up their calls."""
    for cloud in CLOUDS:
        name, protocol = cloud.provider, cloud.protocol
        url = sandbox.base_url(protocol)
        providers.save_provider(
            name, protocol, url, ACTOR, new=False, preset=protocol, list_prices=True
        )
        providers.set_credential(GUILD_ID, name, "sandbox", ACTOR)
        if cloud.alias_of:
            providers.set_alias(name, cloud.model, cloud.alias_of, ACTOR)
    days = clock.days(clock.today() - timedelta(DAYS), clock.today() + clock.DAY)
    now = clock.format_time(clock.now() - timedelta(minutes=1))
    calls = (call for day in days for cloud in CLOUDS for call in _calls(cloud, day))
    backfill = Backfill(GUILD_ID)
    backfill.commit([backfill.step(call) for call in calls if call.started_at < now])


def _calls(cloud: Cloud, day: date) -> Iterator[PastAttempt]:
    """The same on every run, so that none is recorded twice."""
    chance = random.Random(f"{cloud.protocol} {day}")
    for _ in range(CALLS_PER_DAY):
        usage = {"inputTokens": chance.randint(500, 4000), "outputTokens": chance.randint(50, 400)}
        at = clock.midnight(day) + timedelta(seconds=chance.randrange(86_000))
        yield PastAttempt(
            id=UUID(int=chance.getrandbits(128), version=4),
            model=cloud.model,
            provider=cloud.provider,
            key="help-bot",
            outcome="success",
            usage=wire.convert(usage, UsageJson),
            started_at=clock.format_time(at),
        )
