"""The cost report as JSON."""

from datetime import date
from typing import Annotated

from msgspec import Meta

from attempts.hosting.settings import GpuPrice
from costledger import clock
from costledger.wire import Body
from reports.hosting.verdict import Recommendation


class CostQuery(Body):
    days: Annotated[int, Meta(ge=1, le=clock.WINDOW_DAYS)] = 7
    per_hour: GpuPrice | None = None  # Reprices the endpoint's hours, and saves nothing.


class View(Body):
    total_micros: str
    savings_micros: str | None


class Figures(Body, kw_only=True):
    requests: int
    student_served: int
    baseline_micros: str | None
    student_micros: str
    untimed_student_micros: Annotated[
        str, Meta(description="Student spend in hours with no uptime, which `gpuHours` includes.")
    ]
    teacher_micros: str
    endpoint_micros: str
    job_micros: str
    endpoint_hours: float
    job_hours: float
    per_token: View
    gpu_hours: View


class Day(Figures, kw_only=True):
    day: date


class CostReport(Figures, kw_only=True):
    start: date
    end: date
    currency: str | None
    simulated: bool
    headline: str
    prices: str
    partial: bool
    uncosted_student_calls: Annotated[int, Meta(description="`studentMicros` lacks their cost.")]
    uncosted_teacher_calls: Annotated[int, Meta(description="`teacherMicros` lacks their cost.")]
    idle_hours: float
    break_even: float | None
    crossover: float | None
    observed: float | None
    recommendation: Recommendation
    explanation: str
    warnings: list[str]
    daily: list[Day]
