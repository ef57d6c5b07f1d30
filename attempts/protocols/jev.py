"""Jev's questions, and a stricter check of its answers than its SDK makes."""

from typing import Any

MAX_IMAGE_TOKENS = 6272


def _within(value: Any, low: float, high: float) -> bool:
    return type(value) in (int, float) and low <= value <= high


def _is_distribution(probabilities: Any, labels: Any) -> bool:
    return type(probabilities) is dict and all(
        label in labels and _within(probability, 0, 1)
        for label, probability in probabilities.items()
    )


def _answers(question: Any, answer: Any) -> bool:
    if type(question) is not dict or type(answer) is not dict:
        return False
    kind, criteria = question.get("type"), question.get("criteria")
    confident = _within(answer.get("confidence"), 0, 1)
    if answer.get("type") != kind:
        return False
    if kind == "noul":
        return _within(answer.get("noul"), 0, 1)
    if kind == "choice" and type(criteria) is dict:
        choice = answer.get("choice")
        chosen = type(choice) is str and choice in criteria
        return chosen and confident and _is_distribution(answer.get("probabilities"), criteria)
    if kind == "score" and type(criteria) is list:
        levels = {str(level) for level in range(len(criteria))}
        scored = _within(answer.get("score"), 0, len(criteria) - 1)
        return scored and confident and _is_distribution(answer.get("probabilities"), levels)
    if kind == "box":
        box, sides = answer.get("box"), ("top", "bottom", "left", "right")
        placed = type(box) is dict and all(_within(box.get(side), 0, 1) for side in sides)
        return placed and (confident or answer.get("confidence") is None)
    return True  # A type that the provider knows, and we do not yet.


def answers_are_valid(questions: Any, answers: Any) -> bool:
    """Every question is answered, with the right type and in range, and nothing else is."""
    return (
        type(questions) is dict
        and type(answers) is dict
        and answers.keys() == questions.keys()
        and all(_answers(questions[name], answers[name]) for name in questions)
    )
