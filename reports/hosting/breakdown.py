"""The rows of the report's two views. Each view's rows add up to its total as they are written."""

from typing import NamedTuple

from pricing.figures import UNKNOWN
from reports.columns import Column
from reports.hosting.shapes import CostReport, View
from reports.hosting.verdict import hours


class Part(NamedTuple):
    label: str
    micros: str | None
    is_partial: bool = False


class Row(NamedTuple):
    label: str
    amount: str
    is_partial: bool


class Breakdown(NamedTuple):
    name: str
    title: str
    meaning: str
    rows: list[Row]
    total: Row
    baseline: str
    savings_micros: str | None


def breakdowns(report: CostReport) -> list[Breakdown]:
    def calls(label: str, micros: str, uncosted: int) -> Part:
        lacks_some = report.partial and uncosted > 0  # A call that reached nobody lacks nothing.
        return Part(label, None if lacks_some and micros == "0" else micros, lacks_some)

    teacher = calls("Teacher calls", report.teacher_micros, report.uncosted_teacher_calls)
    student = calls("Student calls", report.student_micros, report.uncosted_student_calls)
    by_hour = [teacher, Part(f"Endpoint, {hours(report.endpoint_hours)} h", report.endpoint_micros)]
    if not report.endpoint_hours:
        by_hour[1] = Part("Endpoint, with no recorded uptime", None, is_partial=True)
    if report.job_hours or report.job_micros != "0":
        label = f"Training and evaluation, {hours(report.job_hours)} h"
        by_hour.append(Part(label, report.job_micros))
    if report.untimed_student_micros != "0":
        label = "Student calls in hours with no uptime"
        by_hour.append(calls(label, report.untimed_student_micros, report.uncosted_student_calls))
    per_token = "per_token", "Per token", "If the student cost only its price per token"
    gpu_hours = "gpu_hours", "GPU hours", "Paying for the GPUs, busy or not"
    return [
        _breakdown(per_token, [teacher, student], report.per_token, report),
        _breakdown(gpu_hours, by_hour, report.gpu_hours, report),
    ]


def _breakdown(
    heading: tuple[str, str, str], parts: list[Part], view: View, report: CostReport
) -> Breakdown:
    amounts = [part.micros for part in parts]
    column = Column([*amounts, view.total_micros, report.baseline_micros])
    rows = [
        Row(part.label, text, part.is_partial and part.micros is not None)
        for part, text in zip(parts, column.write_parts(amounts, keep_first=True), strict=True)
    ]
    is_partial = any(part.is_partial for part in parts)
    total, savings = (
        Row("Your total", column.write(view.total_micros), is_partial),
        view.savings_micros,
    )
    if is_partial and view.total_micros == "0":
        total, savings = Row(total.label, UNKNOWN, False), None
    return Breakdown(*heading, rows, total, column.write(report.baseline_micros), savings)
