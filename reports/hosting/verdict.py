"""Break-even, crossover, the recommendation, and the words for it."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

from pricing.figures import UNKNOWN
from pricing.money import readable

Recommendation = Literal["insufficient_data", "self_host", "scale_to_zero", "hosted_fallback"]

HEADLINES: dict[Recommendation, str] = {
    "insufficient_data": "There is not enough to go on yet",
    "self_host": "Keep the endpoint running",
    "scale_to_zero": "Run the endpoint only when it is needed",
    "hosted_fallback": "Use the hosted fallback",
}
FREQUENT_IDLING = Fraction(1, 4)


@dataclass(frozen=True)
class Facts:
    """A window's figures. Money is in micros, and None where a price or a count is missing."""

    currency: str
    endpoint_hours: Fraction
    idle_hours: Fraction
    hourly_cost: Fraction | None
    student_served: int
    served_while_up: int
    avoided: Fraction | None  # Teacher spend that the student's answers made needless, in all.
    hosted: Fraction | None  # What the fallback would have charged for all student calls.
    gpu_savings: int | None
    is_partial: bool = False

    def _answers_to_cover(self, total: Fraction | None) -> Fraction | None:
        if self.hourly_cost is None or total is None or total <= 0 or not self.student_served:
            return None
        return self.hourly_cost * self.student_served / total

    @property
    def break_even(self) -> Fraction | None:
        return self._answers_to_cover(self.avoided)

    @property
    def crossover(self) -> Fraction | None:
        return self._answers_to_cover(self.hosted)

    @property
    def observed(self) -> Fraction | None:
        return self.served_while_up / self.endpoint_hours if self.endpoint_hours else None

    @property
    def is_mostly_idle(self) -> bool:
        return self.idle_hours * 2 > self.endpoint_hours

    def reaches(self, threshold: Fraction | None) -> bool:
        return threshold is not None and self.observed is not None and self.observed >= threshold


def recommend(facts: Facts) -> Recommendation:
    if not facts.endpoint_hours:
        return "insufficient_data"
    if facts.reaches(facts.break_even) and facts.reaches(facts.crossover):
        return "self_host"
    if facts.is_mostly_idle:
        return "scale_to_zero"
    if not facts.student_served or facts.hosted is None:
        return "insufficient_data"
    if not facts.reaches(facts.crossover):
        return "hosted_fallback"
    return "insufficient_data" if facts.avoided is None else "scale_to_zero"


def rounded(number: Fraction | float | None) -> Any:
    """As the JSON has it. Text starts from this too, so that no figure is rounded two ways."""
    return None if number is None else round(float(number), 3)


def figure(number: Fraction | float | None) -> str:
    if (value := rounded(number)) is None:
        return UNKNOWN
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def hours(number: Fraction | float) -> str:
    value = rounded(number)
    return f"{value:,.1f}".removesuffix(".0") if value >= 0.1 else f"{value:.1g}"


def explain(facts: Facts) -> str:
    sentences = [_reason(facts), _volume(facts), _window(facts)]
    if recommend(facts) == "hosted_fallback":
        sentences.append(
            "The crossover assumes that an untuned fallback would serve as many requests as the "
            "tuned student."
        )
    return " ".join(filter(None, sentences))


def _reason(facts: Facts) -> str:
    idle = f"idle for {hours(facts.idle_hours)} of its {hours(facts.endpoint_hours)} hours"
    crossover = f"the crossover of {figure(facts.crossover)} answers an hour"
    match recommend(facts):
        case "insufficient_data" if not facts.endpoint_hours:
            return "No endpoint uptime is recorded, so the cost of its hours is unknown."
        case "insufficient_data" if not facts.student_served:
            return "The student has served no request yet."
        case "insufficient_data":
            return "A price or a count of tokens that the comparison needs is missing."
        case "self_host":
            pays = facts.gpu_savings is not None and facts.gpu_savings >= 0
            opening = "Self-hosting pays" if pays else "The endpoint itself is busy enough"
            idling = facts.idle_hours >= facts.endpoint_hours * FREQUENT_IDLING
            advice = f" It was {idle}, so stopping it when quiet would save more." if idling else ""
            return f"{opening}: its volume is at or above both break-even and {crossover}.{advice}"
        case "scale_to_zero" if facts.is_mostly_idle:
            return f"The endpoint was {idle}."
        case "scale_to_zero":
            return "The endpoint beats the hosted fallback, but not the teacher."
    cheaper = f"until {crossover}" if facts.crossover is not None else "at any volume"
    if facts.reaches(facts.break_even):
        return f"The endpoint beats the teacher, but the fallback is cheaper {cheaper}."
    return f"Self-hosting does not pay at this volume, and the fallback is cheaper {cheaper}."


def _volume(facts: Facts) -> str:
    if not (facts.endpoint_hours and facts.student_served) or facts.avoided is None:
        return ""
    if facts.break_even is None:
        return "The student's answers avoid no teacher spend, so no volume covers the endpoint's hours."
    covers = "covers" if facts.reaches(facts.break_even) else "does not cover"
    return (
        f"The volume {covers} the endpoint's hours: {figure(facts.observed)} student answers an "
        f"hour, where {figure(facts.break_even)} break even."
    )


def _window(facts: Facts) -> str:
    if facts.gpu_savings is None or not facts.endpoint_hours:
        return ""
    verb = "lost" if facts.gpu_savings < 0 else "saved"
    amount = f"{readable(abs(facts.gpu_savings))} {facts.currency}"
    caveat = " That counts only the costs and baselines that are known." if facts.is_partial else ""
    return (
        f"By GPU hours, training included, this window {verb} {amount} against the teacher alone."
        f"{caveat}"
    )
