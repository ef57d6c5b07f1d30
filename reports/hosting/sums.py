"""What the cost report adds up, for a day and for its whole window."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from attempts.hosting.settling import HOUR_MEASURES
from pricing.money import MILLION, micros_text, round_to_micros
from reports.hosting.shapes import View
from reports.hosting.uptime import Billed


@dataclass
class Sums:
    requests: dict[str, int] = field(default_factory=lambda: dict.fromkeys(HOUR_MEASURES, 0))
    unsettled_micros: int = 0
    untimed_micros: int = 0  # Student spend in hours with no recorded uptime.
    untimed_answers: int = 0
    endpoint: Billed = field(default_factory=Billed)
    idle: Billed = field(default_factory=Billed)
    jobs: Billed = field(default_factory=Billed)

    def figures(self) -> dict[str, Any]:
        sums = self.requests
        known = sums["baseline_known"] or not sums["requests"]
        baseline = sums["baseline_micros"] if known else None
        teacher = sums["teacher_micros"] + self.unsettled_micros
        endpoint, jobs = (
            round_to_micros(int(b.micros * MILLION)) for b in (self.endpoint, self.jobs)
        )

        def view(total: int) -> View:
            return View(str(total), None if baseline is None else str(baseline - total))

        return {
            "requests": sums["requests"],
            "student_served": sums["student_served"],
            "baseline_micros": micros_text(baseline),
            "student_micros": str(sums["student_micros"]),
            "teacher_micros": str(teacher),
            "endpoint_micros": str(endpoint),
            "job_micros": str(jobs),
            "endpoint_hours": rounded(self.endpoint.hours),
            "job_hours": rounded(self.jobs.hours),
            "per_token": view(sums["student_micros"] + teacher),
            "gpu_hours": view(teacher + endpoint + jobs + self.untimed_micros),
        }


def rounded(number: Fraction | None) -> Any:
    return None if number is None else round(float(number), 3)
