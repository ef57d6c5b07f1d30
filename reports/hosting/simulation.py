"""Seeded student and teacher traffic, through the real ledger, into a simulated guild only."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any
from uuid import UUID

from attempts.hosting import intervals
from attempts.hosting.intervals import Author, Details, Kind
from attempts.hosting.models import Hosting, SettledRequest
from attempts.hosting.settings import CostSettings, change_settings
from attempts.intake.backfill import Backfill, PastAttempt, PastRequest
from costledger import clock
from costledger.errors import Invalid
from costledger.wire import Changes, camel
from guilds.access import Principal
from guilds.directory import create_guild, get_guild
from guilds.models import Guild
from pricing.rates.revisions import revise
from pricing.rates.shapes import RateTerms
from pricing.rates.source import PriceSource
from pricing.usage import UsageJson

ACTOR = "simulation"
STUDENT = "simulated-student"
AUDIT_PROBABILITY = 0.05
ESCALATION_PROBABILITY = 0.08
TRAINING_HOUR, TRAINING_SECONDS, SECONDS_AN_EXAMPLE = 22, 600, 0.05
BATCH_STEPS = 2000

_SETTINGS = {
    "teacher_model": "simulated-teacher",
    "fallback_model": "simulated-fallback",
    "currency": "USD",
    "endpoint_per_hour": "1.55",
    "job_per_hour": "1.55",
}


class Simulation:
    def __init__(
        self, guild_id: str, days: int, requests: int, seed: int, endpoint_hours: int
    ) -> None:
        if not (1 <= days <= clock.WINDOW_DAYS and requests >= 1 and 0 <= endpoint_hours <= 24):
            raise Invalid("Give 1 to 90 days, at least 1 request, and 0 to 24 endpoint hours.")
        self._guild_id, self._requests = guild_id, requests
        self._chance, self._now = random.Random(seed), clock.now()
        self._days = clock.days(
            self._now.date() - (days - 1) * clock.DAY, self._now.date() + clock.DAY
        )
        self._start = clock.midnight(self._days[0])
        first_hour = (24 - endpoint_hours) // 2  # Up in the middle of each day.
        self._hours_up = range(first_hour, first_hour + endpoint_hours)
        self._examples: Counter[date] = Counter()

    def run(self) -> Iterator[int]:
        """Yields the number of requests in each batch that it has committed."""
        self._prepare_guild()
        backfill, steps, count = Backfill(self._guild_id), [], 0
        for number in range(self._requests):
            steps += [backfill.step(item) for item in self._request(number)]
            count += 1
            if len(steps) >= BATCH_STEPS or number == self._requests - 1:
                if refusal := next(filter(None, backfill.commit(steps)), None):
                    raise refusal
                yield count
                steps, count = [], 0
        self._record_gpu_time()

    def _prepare_guild(self) -> None:
        guild_id = self._guild_id
        if not Guild.objects.filter(id=guild_id).exists():
            create_guild(guild_id, f"Simulation {guild_id}", ACTOR, simulated=True)
        if not get_guild(guild_id).simulated:
            raise Invalid(
                f"{guild_id} is a real guild. Name a new one, or one made with --simulated."
            )
        if SettledRequest.objects.of(guild_id).exists():
            raise Invalid(f"{guild_id} already has requests. Delete it first, or name a new guild.")
        given = Hosting.objects.of(guild_id).values_list("settings", flat=True).first() or {}
        missing = {
            name: value for name, value in _SETTINGS.items() if given.get(camel(name)) is None
        }
        changes = Changes.of(CostSettings, **missing)
        settings = change_settings(Principal.operator(guild_id, ACTOR), changes)
        self._teacher = str(settings.teacher_model)
        for model, prices in (
            (self._teacher, ("1", "3")),
            (str(settings.fallback_model), ("0.06", "0.24")),
            (STUDENT, ("0.06", "0.24")),
        ):
            source = PriceSource.of(guild_id)
            if not source.rate_for(model, "", self._start):
                terms = RateTerms(
                    model=model,
                    currency=str(settings.currency),
                    per_million=prices[0],
                    output_per_million=prices[1],
                    effective_at=clock.format_time(self._start),
                    note="Simulated price",
                )
                revise(guild_id, terms, source.own.timeline(model, "").current_revision, ACTOR)

    def _request(self, number: int) -> Iterator[PastAttempt | PastRequest]:
        chance, progress = self._chance, (number + self._chance.random()) / self._requests
        at = self._start + (self._now - self._start) * progress
        time, correlation_id = clock.format_time(at), self._new_id()
        task = chance.choices(["spam", "scam"], [3, 1])[0]
        input_tokens = round(230 * chance.lognormvariate(0, 0.4))

        def call(role: Any) -> PastAttempt:
            by_student = role == "student"
            reasoning = 0 if by_student else round(220 * chance.lognormvariate(0, 0.5))
            return PastAttempt(
                id=self._new_id(),
                correlation_id=correlation_id,
                model=STUDENT if by_student else self._teacher,
                purpose="moderation",
                role=role,
                task=task,
                key="router",
                outcome="success",
                usage=UsageJson(input_tokens, chance.randint(30, 70) + reasoning),
                started_at=time,
            )

        # A cold start: the student earns its share of the traffic over the first tenth of the run.
        trusted = chance.random() < 1 - math.exp(-30 * max(progress - 0.05, 0))
        tried = trusted and at.hour in self._hours_up
        served = tried and chance.random() >= ESCALATION_PROBABILITY
        if tried:
            yield call("student")
        if not served or chance.random() < AUDIT_PROBABILITY:
            yield call("audit" if served else "escalation" if tried else "teacher")
            self._examples[at.date()] += 1
        yield PastRequest(
            correlation_id=correlation_id,
            served_by="student" if served else "teacher",
            task=task,
            audit_probability=str(AUDIT_PROBABILITY) if served else None,
            key="router",
            at=time,
        )

    def _new_id(self) -> UUID:
        return UUID(int=self._chance.getrandbits(128), version=4)

    def _record_gpu_time(self) -> None:
        def record(kind: str, start: datetime, length: timedelta) -> None:
            if length and start < self._now:
                author = Author(self._guild_id, ACTOR, ACTOR)
                intervals.record(author, kind, start, min(start + length, self._now), Details())

        examples = 0
        for day in self._days:
            midnight, examples = clock.midnight(day), examples + self._examples[day]
            up = timedelta(hours=len(self._hours_up))
            record(Kind.ENDPOINT, midnight + timedelta(hours=self._hours_up.start), up)
            training = timedelta(seconds=TRAINING_SECONDS + SECONDS_AN_EXAMPLE * examples)
            record(Kind.TRAINING, midnight + timedelta(hours=TRAINING_HOUR), training)
