"""From a day's leaves to its totals, bound and fee. Sealing and offline checks both use this."""

from collections import defaultdict
from dataclasses import dataclass, field
from fractions import Fraction
from math import floor
from uuid import UUID

from attempts.hosting.requests import RequestFacts
from attempts.hosting.settings import ReceiptTerms
from costledger.wire import Body
from reports.receipts.estimator import Sample, cautious_baseline, margin, weight_of


class RequestLeaf(RequestFacts, kw_only=True, gc=False, tag_field="kind", tag="request"):
    pass


class UnsettledLeaf(Body, gc=False, tag_field="kind", tag="unsettled"):
    attempt_id: UUID
    key: str
    currency: str
    cost_micros: str


Leaf = RequestLeaf | UnsettledLeaf


class TaskLine(Body):
    task: str
    answers: int
    audits: int
    billed: bool
    formula_micros: str
    cost_micros: str
    calibrated_baseline_micros: str | None


class Totals(Body):
    requests: int
    student_served: int
    partial_requests: int
    unsettled_attempts: int
    other_currency_leaves: int
    cost_micros: str
    baseline_micros: str
    teacher_served_savings_micros: str
    deducted_micros: str
    billable_savings_micros: str
    bound_micros: str
    fee_micros: str
    tasks: list[TaskLine]

    @property
    def billed_tasks(self) -> int:
        return sum(line.billed for line in self.tasks)


@dataclass
class _Task:
    answers: int = 0
    formula: int = 0
    cost: int = 0
    audits: Sample = field(default_factory=Sample)


def fee_micros(bound_micros: int, terms: ReceiptTerms) -> int:
    return floor(max(bound_micros, 0) * Fraction(terms.take_rate))


@dataclass
class Statement:
    currency: str
    requests: int = 0
    student_served: int = 0
    partial: int = 0
    unsettled: int = 0
    foreign: int = 0
    cost: int = 0
    baseline: int = 0
    teacher_served_savings: int = 0
    deducted: int = 0
    tasks: dict[str, _Task] = field(default_factory=lambda: defaultdict(_Task))

    def add(self, leaf: Leaf) -> None:
        if leaf.currency not in ("", self.currency):
            self.foreign += 1
            return
        cost = int(leaf.cost_micros)
        if isinstance(leaf, UnsettledLeaf):
            self.unsettled += 1
            self.cost += cost
            self.deducted += cost
            return
        cost -= int(leaf.deducted_micros)
        baseline = int(leaf.baseline_micros or 0)
        self.requests += 1
        self.student_served += leaf.served_by == "student"
        self.cost += cost
        self.baseline += baseline
        if leaf.partial:
            self.partial += 1
            self.deducted += cost
        elif leaf.served_by == "teacher":
            # The teacher's answer saves nothing, even if an earlier receipt took part of its cost.
            self.teacher_served_savings += min(baseline - cost, 0)
        else:
            task, formula = self.tasks[leaf.task], int(leaf.formula_micros or 0)
            task.answers += 1
            task.formula += formula
            task.cost += cost
            if leaf.audited:
                task.audits.add(formula, baseline, weight_of(leaf.audit_probability or "1"))

    def totals(self, terms: ReceiptTerms) -> Totals:
        billable = cautious = self.teacher_served_savings - self.deducted
        variance, lines = Fraction(0), []
        for name, task in sorted(self.tasks.items()):
            calibrated = floor(task.audits.ratio * task.formula) if task.audits.wx else None
            billed = calibrated is not None and task.audits.count >= terms.min_audits
            if billed:
                baseline, spread = cautious_baseline(task.audits, task.answers, task.formula)
                billable += (calibrated or 0) - task.cost
                cautious += floor(baseline) - task.cost
                variance += spread
            counts = (task.answers, task.audits.count, billed, str(task.formula), str(task.cost))
            lines.append(TaskLine(name, *counts, None if calibrated is None else str(calibrated)))
        bound = cautious - margin(variance)
        return Totals(
            requests=self.requests,
            student_served=self.student_served,
            partial_requests=self.partial,
            unsettled_attempts=self.unsettled,
            other_currency_leaves=self.foreign,
            cost_micros=str(self.cost),
            baseline_micros=str(self.baseline),
            teacher_served_savings_micros=str(self.teacher_served_savings),
            deducted_micros=str(self.deducted),
            billable_savings_micros=str(billable),
            bound_micros=str(bound),
            fee_micros=str(fee_micros(bound, terms)),
            tasks=lines,
        )
