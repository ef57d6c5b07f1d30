"""The cost report. It reads hourly totals, so the number of requests does not slow it."""

from collections import defaultdict
from datetime import date, datetime, timedelta
from fractions import Fraction

from django.db.models import Q

from attempts.hosting.closing import unsettled_totals
from attempts.hosting.models import GpuInterval, RequestHour
from attempts.hosting.settings import cost_settings
from attempts.hosting.settling import HOUR_MEASURES, Hour
from attempts.ledger.tallies import tally
from costledger import clock
from guilds.models import Guild
from pricing.models import Rate
from pricing.money import MILLION, readable, to_micros
from pricing.rates.source import PriceSource
from pricing.units import INPUT, OUTPUT, REQUESTS
from reports.hosting import uptime, verdict
from reports.hosting.shapes import CostQuery, CostReport, Day
from reports.hosting.sums import Sums, rounded
from reports.hosting.uptime import Billed, Span
from reports.hosting.verdict import Facts

LONG_JOB = timedelta(hours=12)
Kind = GpuInterval.Kind


def cost_report(guild: Guild, query: CostQuery) -> CostReport:
    return _Report(guild, query).build()


class _Report:
    def __init__(self, guild: Guild, query: CostQuery) -> None:
        self._guild, self._query, self._now = guild, query, clock.now()
        self._settings, self._prices = cost_settings(guild.id), PriceSource.of(guild.id)
        self._end = self._now.date() + clock.DAY
        self._start = self._end - query.days * clock.DAY
        self._since = clock.midnight(self._start)
        stored = RequestHour.objects.of(guild.id).filter(hour__gte=self._since)
        self._hours = [Hour(*row) for row in stored.values_list(*Hour.__struct_fields__)]
        self._currency = self._settings.currency or max(
            (h.currency for h in self._hours), default=""
        )
        self._total = Sums()
        self._days: dict[date, Sums] = defaultdict(Sums)
        self._warnings: list[str] = []
        self._is_partial = False

    def _sums_for(self, day: date) -> tuple[Sums, Sums]:
        return self._total, self._days[day]

    def _lacks(self, warning: str) -> None:
        self._warnings.append(warning)
        self._is_partial = True

    def build(self) -> CostReport:
        self._add_requests(self._add_gpu_time())
        self._add_unsettled()
        figures = self._total.figures()
        facts = self._facts(figures["gpu_hours"].savings_micros)
        label = "Simulated data. " if self._guild.simulated else ""
        return CostReport(
            **figures,
            start=self._start,
            end=self._end,
            currency=self._currency or None,
            simulated=self._guild.simulated,
            headline=self._settings.headline,
            prices="confirmed prices"
            if self._settings.prices_confirmed
            else "unverified list prices",
            partial=self._is_partial,
            idle_hours=rounded(facts.idle_hours),
            break_even=rounded(facts.break_even),
            crossover=rounded(facts.crossover),
            observed=rounded(facts.observed),
            recommendation=verdict.recommend(facts),
            explanation=label + verdict.explain(facts),
            warnings=self._warnings,
            daily=[
                Day(day=d, **self._days[d].figures()) for d in clock.days(self._start, self._end)
            ],
        )

    def _add_gpu_time(self) -> dict[datetime, Billed]:
        """Return the endpoint's time in each clock hour."""
        spans: dict[str, list[Span]] = defaultdict(list)
        recent = Q(ended_at=None) | Q(ended_at__gt=self._since)
        foreign = 0
        for each in GpuInterval.objects.of(self._guild.id).filter(recent):
            price, is_job = each.per_hour_micros, each.kind != Kind.ENDPOINT
            if self._query.per_hour and not is_job:
                price = to_micros(self._query.per_hour)
            elif each.currency not in ("", self._currency):
                foreign += 1
                continue
            start, end = max(each.started_at, self._since), each.ended_at or self._now
            spans[each.kind].append(Span(start, end, price * each.gpus))
            if is_job and not each.ended_at and self._now - each.started_at > LONG_JOB:
                self._warnings.append(
                    f"A {each.get_kind_display().lower()} has been open since "
                    f"{clock.format_time(each.started_at)}. If it is over, close it."
                )
        if foreign:
            self._lacks(f"{foreign:,} GPU intervals in another currency are left out.")
        for kind in (Kind.TRAINING, Kind.EVALUATION):
            for hour, billed in uptime.by_hour(spans[kind]).items():
                for sums in self._sums_for(hour.date()):
                    sums.jobs += billed
        return uptime.by_hour(spans[Kind.ENDPOINT])

    def _add_requests(self, up: dict[datetime, Billed]) -> None:
        busy = {hour.hour for hour in self._hours if hour.reached_student}
        for moment, billed in up.items():
            for sums in self._sums_for(moment.date()):
                sums.endpoint += billed
                sums.idle += Billed() if moment in busy else billed
        ours = [hour for hour in self._hours if hour.currency in ("", self._currency)]
        for hour in ours:
            for sums in self._sums_for(hour.hour.date()):
                for name in HOUR_MEASURES:
                    sums.requests[name] += getattr(hour, name)
                if hour.hour not in up:
                    sums.untimed_micros += hour.student_micros
                    sums.untimed_answers += hour.student_served
        if foreign := sum(hour.requests for hour in self._hours) - self._total.requests["requests"]:
            self._lacks(f"{foreign:,} requests settled in another currency are left out.")
        if partial := self._total.requests["partial"]:
            self._lacks(
                f"{partial:,} requests have an unknown or unpriced part, which is left out."
            )
        if untimed := self._total.untimed_answers:
            self._warnings.append(
                f"{untimed:,} student answers came in hours with no recorded uptime. The GPU-hours "
                "view counts them at their price per token."
            )

    def _add_unsettled(self) -> None:
        days = tally(unsettled_totals(self._guild.id).filter(day__gte=self._start), "day")
        for each in days:
            for sums in self._sums_for(each.key) if each.currency == self._currency else ():
                sums.unsettled_micros += each.cost_micros or 0
        if any(each.currency != self._currency or each.covered < each.attempts for each in days):
            self._lacks("Some unsettled attempts have an unknown cost, or one in another currency.")
        if days:
            cost = f"{readable(self._total.unsettled_micros)} {self._currency}".strip()
            self._warnings.append(
                f"{sum(each.attempts for each in days):,} attempts with a role are in no settled "
                f"request. Their known cost, {cost}, counts as teacher spend."
            )

    def _rate(self, role: str, model: str | None, provider: str | None) -> Rate | None:
        if model is None:
            self._warnings.append(f"No {role} model is named in the settings.")
            return None
        rate = self._prices.rate_for(model, provider or "", self._now)
        if (
            rate is None
            or rate.currency != self._currency
            or rate.tariff.usual_price(OUTPUT) is None
        ):
            self._warnings.append(
                f"The {role} model {model} needs a rate in {self._currency or 'the currency'}, "
                "with an output price."
            )
            return None
        return rate

    def _facts(self, gpu_savings: str | None) -> Facts:
        settings, total, sums = self._settings, self._total, self._total.requests
        if settings.currency is None:
            self._warnings.append("No currency is named in the settings.")
        self._rate("teacher", settings.teacher_model, settings.teacher_provider)
        hosted = None
        if rate := self._rate("fallback", settings.fallback_model, settings.fallback_provider):
            used = {
                INPUT: "student_input_tokens",
                OUTPUT: "student_output_tokens",
                REQUESTS: "reached_student",
            }
            exact = sum(
                sums[name] * (rate.tariff.usual_price(unit) or 0) for unit, name in used.items()
            )
            hosted = Fraction(exact, MILLION)
        if total.endpoint.hours:
            hourly_cost = total.endpoint.micros / total.endpoint.hours
        elif price := self._query.per_hour or settings.endpoint_per_hour:
            hourly_cost = Fraction(to_micros(price) * settings.gpus)
        else:
            hourly_cost = None
            self._warnings.append(
                "No GPU price is named in the settings, and no uptime is recorded."
            )
        return Facts(
            currency=self._currency,
            endpoint_hours=total.endpoint.hours,
            idle_hours=total.idle.hours,
            hourly_cost=hourly_cost,
            student_served=sums["student_served"],
            served_while_up=sums["student_served"] - total.untimed_answers,
            avoided=sums["avoided_micros"] if sums["avoided_known"] else None,
            hosted=hosted,
            gpu_savings=None if gpu_savings is None else int(gpu_savings),
        )
