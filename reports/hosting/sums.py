"""What the cost report adds up, for a day and for its whole window."""

from dataclasses import dataclass, field
from fractions import Fraction
from math import floor
from typing import Any

from attempts.hosting.settling import HOUR_MEASURES
from pricing.money import MILLION, micros_text, round_to_micros
from reports.hosting.shapes import View
from reports.hosting.uptime import Billed
from reports.hosting.verdict import rounded


@dataclass
class Sums:
    requests: dict[str, int] = field(default_factory=lambda: dict.fromkeys(HOUR_MEASURES, 0))
    unsettled_micros: int = 0
    untimed_micros: int = 0  # Student spend in hours with no recorded uptime.
    untimed_answers: int = 0
    endpoint: Billed = field(default_factory=Billed)
    idle: Billed = field(default_factory=Billed)
    jobs: Billed = field(default_factory=Billed)
    endpoint_micros: int = 0
    job_micros: int = 0

    def figures(self) -> dict[str, Any]:
        sums = self.requests
        known = sums["baseline_known"] or not sums["requests"]
        baseline = sums["baseline_micros"] if known else None
        teacher = sums["teacher_micros"] + self.unsettled_micros
        endpoint, jobs = self.endpoint_micros, self.job_micros

        def view(total: int) -> View:
            return View(str(total), None if baseline is None else str(baseline - total))

        return {
            "requests": sums["requests"],
            "student_served": sums["student_served"],
            "baseline_micros": micros_text(baseline),
            "student_micros": str(sums["student_micros"]),
            "untimed_student_micros": str(self.untimed_micros),
            "teacher_micros": str(teacher),
            "endpoint_micros": str(endpoint),
            "job_micros": str(jobs),
            "endpoint_hours": rounded(self.endpoint.hours),
            "job_hours": rounded(self.jobs.hours),
            "per_token": view(sums["student_micros"] + teacher),
            "gpu_hours": view(teacher + endpoint + jobs + self.untimed_micros),
        }


def _round_parts(parts: list[Fraction]) -> list[int]:
    """Each goes up or down to a whole number, so that together they make their rounded sum."""
    wholes = [floor(part) for part in parts]
    missing = round_to_micros(int(sum(parts) * MILLION)) - sum(wholes)
    for index in sorted(range(len(parts)), key=lambda i: wholes[i] - parts[i])[:missing]:
        wholes[index] += 1
    return wholes


def round_gpu_costs(days: list[Sums], total: Sums) -> None:
    """So that the days add up to the total."""
    endpoint = _round_parts([day.endpoint.micros for day in days])
    jobs = _round_parts([day.jobs.micros for day in days])
    for day, its_endpoint, its_jobs in zip(days, endpoint, jobs, strict=True):
        day.endpoint_micros, day.job_micros = its_endpoint, its_jobs
    total.endpoint_micros, total.job_micros = sum(endpoint), sum(jobs)
