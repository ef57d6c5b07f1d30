"""The cost report. It reads hourly totals, so the number of requests does not slow it."""

from collections import Counter, defaultdict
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
from pricing.tariff import Tariff
from pricing.units import INPUT, OUTPUT, REQUESTS
from reports.hosting import uptime, verdict
from reports.hosting.coverage import Coverage, for_all
from reports.hosting.shapes import CostQuery, CostReport, Day
from reports.hosting.sums import Sums, round_gpu_costs
from reports.hosting.uptime import Billed, Span
from reports.hosting.verdict import Facts, rounded

LONG_JOB = timedelta(hours=12)
Kind = GpuInterval.Kind


def cost_report(guild: Guild, query: CostQuery) -> CostReport:
    return _Report(guild, query).build()


def _commonest_currency(hours: list[Hour]) -> str:
    requests = Counter[str]()
    for hour in hours:
        requests[hour.currency] += hour.requests
    return max(sorted(filter(None, requests)), key=requests.__getitem__, default="")


class _Report:
    def __init__(self, guild: Guild, query: CostQuery) -> None:
        self._guild, self._query, self._now = guild, query, clock.now()
        self._settings, self._prices = cost_settings(guild.id), PriceSource.of(guild.id)
        self._end = self._now.date() + clock.DAY
        self._start = self._end - query.days * clock.DAY
        self._since = clock.midnight(self._start)
        stored = RequestHour.objects.of(guild.id).filter(hour__gte=self._since)
        self._hours = [Hour(*row) for row in stored.values_list(*Hour.__struct_fields__)]
        self._currency = self._settings.currency or _commonest_currency(self._hours)
        self._coverage = Coverage.of(guild.id, self._start, self._currency)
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
        round_gpu_costs([self._days[day] for day in sorted(self._days)], self._total)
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
            uncosted_student_calls=self._coverage.uncosted_student_calls,
            uncosted_teacher_calls=self._coverage.uncosted_teacher_calls,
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
            self._lacks(f"GPU intervals in another currency are left out: {foreign:,}.")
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
            self._lacks(f"Requests settled in another currency are left out: {foreign:,}.")
        if partial := self._total.requests["partial"]:
            self._lacks(
                f"Requests with an unknown or unpriced part: {partial:,}. The totals leave that "
                "part out. Break-even and crossover rest on the answers that are known."
            )
        if untimed := self._total.untimed_answers:
            self._warnings.append(
                f"Student answers in hours with no recorded uptime: {untimed:,}. The GPU-hours "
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
            counted = "What they cost is not in the totals."
            if micros := self._total.unsettled_micros:
                cost = f"{readable(micros)} {self._currency}"
                counted = f"Their known cost, {cost}, counts as teacher spend."
            self._warnings.append(
                f"Attempts with a role that are in no settled request: "
                f"{sum(each.attempts for each in days):,}. {counted}"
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

    def _hosted(self, tariff: Tariff) -> Fraction | None:
        """What the fallback would have charged for all student calls, in micros."""
        sums, known = self._total.requests, self._coverage
        calls = known.student_successes
        used = {
            INPUT: for_all(sums["student_input_tokens"], known.with_input_count, calls),
            OUTPUT: for_all(sums["student_output_tokens"], known.with_output_count, calls),
            REQUESTS: Fraction(sums["reached_student"]),
        }
        exact = Fraction(0)
        for unit, quantity in used.items():
            if price := tariff.usual_price(unit):
                if quantity is None:
                    return None
                exact += quantity * price
        return exact / MILLION

    def _facts(self, gpu_savings: str | None) -> Facts:
        settings, total, sums = self._settings, self._total, self._total.requests
        if settings.currency is None:
            self._warnings.append("No currency is named in the settings.")
        self._rate("teacher", settings.teacher_model, settings.teacher_provider)
        fallback = self._rate("fallback", settings.fallback_model, settings.fallback_provider)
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
            avoided=for_all(sums["avoided_micros"], sums["avoided_known"], sums["student_served"]),
            hosted=self._hosted(fallback.tariff) if fallback else None,
            gpu_savings=None if gpu_savings is None else int(gpu_savings),
            is_partial=self._is_partial,
        )
