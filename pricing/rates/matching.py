"""genai-prices' clauses, which say what names mean one of its models."""

import re
from collections.abc import Callable, Sequence
from typing import Any

Clause = dict[str, Any]

_COMPACT_DATE = re.compile(r"-(20\d\d)(0[1-9]|1[0-2])([0-3]\d)(?=-|:|$)")
_TESTS: dict[str, Callable[[str, str], bool]] = {
    "equals": str.__eq__,
    "starts_with": str.startswith,
    "ends_with": str.endswith,
    "contains": str.__contains__,
}


def matches(clause: Clause, name: str, *, run_patterns: bool) -> bool:
    """`name` is in lower case. Only an operator's patterns are run: one can take for ever."""
    [(kind, value)] = clause.items()
    if kind in ("or", "and"):
        results = (matches(each, name, run_patterns=run_patterns) for each in value)
        return any(results) if kind == "or" else all(results)
    if kind == "regex":
        return run_patterns and re.search(value, name) is not None
    return _TESTS[kind](name, value.lower())


def check(clause: Clause, *, run_patterns: bool) -> None:
    """Raises whatever `matches` could."""
    [(kind, value)] = clause.items()
    for each in value if kind in ("or", "and") else ():
        check(each, run_patterns=run_patterns)
    if kind not in ("or", "and"):
        matches(clause, "", run_patterns=run_patterns)


class Matcher:
    """Most clauses are lists of exact names, so an unknown name need not be tried on each."""

    def __init__(self, clauses: Sequence[Clause], *, run_patterns: bool) -> None:
        self._run_patterns = run_patterns
        self._exact: dict[str, int] = {}
        self._loose: list[tuple[int, Clause]] = []
        for position, clause in enumerate(clauses):
            for each in alternatives(clause):
                if "equals" in each:
                    self._exact.setdefault(each["equals"].lower(), position)
                else:
                    self._loose.append((position, each))

    def first_match(self, model: str) -> int | None:
        """Its position. Routers write a date with no dashes, so that is tried with them too."""
        name = model.lower()
        for spelling in dict.fromkeys((name, _COMPACT_DATE.sub(r"-\1-\2-\3", name))):
            exact = self._exact.get(spelling)
            for position, clause in self._loose:
                if exact is not None and position >= exact:
                    break
                if matches(clause, spelling, run_patterns=self._run_patterns):
                    return position
            if exact is not None:
                return exact
        return None


def alternatives(clause: Clause) -> list[Clause]:
    if "or" not in clause:
        return [clause]
    return [each for part in clause["or"] for each in alternatives(part)]
