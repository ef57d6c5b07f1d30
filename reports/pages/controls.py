"""The controls that filter the Attempts page."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from costledger.choices import allowed_values
from reports.pages.filters import Filters
from reports.pages.labels import label_of, title_of
from reports.usage.problems import PROBLEMS
from reports.usage.selection import COLUMNS, Selection, key_text

MAX_OPTIONS = 200
MAX_COMBINATIONS = 5000
# In a form, empty means any. In a link it means none, for which no label can be mistaken here.
_NONE = "\x7f"


class Option(NamedTuple):
    value: str
    label: str
    is_chosen: bool


class Control(NamedTuple):
    name: str
    title: str
    options: list[Option]
    chosen: str
    is_typed: bool  # It has too many values to list, so the options only suggest.


class Controls(NamedTuple):
    lists: list[Control]
    hidden: dict[str, str]


def controls(guild_id: str, filters: Filters) -> Controls:
    """One for each dimension that has several values in the range, or that is filtered on."""
    columns: dict[Any, str] = COLUMNS | {"currency": "currency"}
    totals = Selection().between(filters.start, filters.end).totals(guild_id)
    seen = list(totals.values_list(*columns.values()).distinct()[:MAX_COMBINATIONS])
    has_seen_all = len(seen) < MAX_COMBINATIONS
    choices = {name: {key_text(row[place]) for row in seen} for place, name in enumerate(columns)}
    choices["currency"].discard("")
    if filters.selection.sort == "cost":  # That order has its own choice of currency.
        del choices["currency"]
    lists = [
        _control(name, sorted(values), filters.kept.get(name), has_seen_all)
        for name, values in choices.items()
        if len(values) > 1 or name in filters.kept or not has_seen_all
    ]
    lists.append(_control("problem", list(PROBLEMS), filters.kept.get("problem"), True))
    shown = {each.name for each in lists}
    return Controls(lists, {k: v or _NONE for k, v in filters.kept.items() if k not in shown})


def _control(name: str, values: list[str], chosen: str | None, is_whole: bool) -> Control:
    if not is_whole and (known := _known_values(name)):
        values, is_whole = known, True
    texts = dict.fromkeys([*values[:MAX_OPTIONS], *([] if chosen is None else [chosen])])
    options = [Option(text or _NONE, label_of(name, text), text == chosen) for text in texts]
    is_typed = chosen != "" and not (is_whole and len(values) <= MAX_OPTIONS)
    return Control(name, title_of(name), options, chosen or "", is_typed)


def _known_values(name: str) -> list[str]:
    return ["false", "true"] if name == "verification" else allowed_values(Selection, f".{name}")


def from_controls(query: Mapping[str, Any]) -> dict[str, str]:
    return {name: "" if value == _NONE else value for name, value in query.items() if value}
