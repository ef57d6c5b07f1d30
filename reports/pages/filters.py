"""The range and filters of a page, which live in its URL. Unlike the API, a page forgives."""

from collections.abc import Mapping
from datetime import date
from typing import Any, NamedTuple
from urllib.parse import urlencode

from msgspec import to_builtins
from msgspec.structs import replace

from attempts.ledger.tallies import Tally
from costledger import clock, wire
from costledger.errors import Invalid
from pricing import figures
from reports.pages.labels import label_of, title_of
from reports.pages.ranges import RANGES, read_range
from reports.usage.attempt_selection import AttemptSelection
from reports.usage.selection import Selection, key_text

_RANGE = ("range", "start", "end")
_SHARED = Selection.__struct_encode_fields__
_FILTERS = [n for n in AttemptSelection.__struct_encode_fields__ if n not in (*_RANGE, "sort")]


class Link(NamedTuple):
    label: str
    url: str
    current: bool = False


class Filters:
    def __init__(self, query: Mapping[str, Any], shape: type[Selection]) -> None:
        asked = read_range(query)
        self.notes = [asked.note] if asked.note else []
        given: dict[str, Any] = dict(asked.parameters)
        for name in shape.__struct_encode_fields__:
            if name in query and name not in _RANGE:
                given |= self._understood(name, query[name], shape)
        self.start, self.end = wire.convert(given, shape).days()
        if self.end - self.start != clock.DAY:
            given.pop("hour", None)
        self.selection: Any = wire.convert(given, shape)
        self.last_day = self.end - clock.DAY
        self.applied = {name: given[name] for name in _FILTERS if name in given}
        self.kept = {k: key_text(v) for k, v in given.items() if not k.startswith("before")}
        self.currencies: list[Link] = []

    def _understood(self, name: str, text: str, shape: type[Selection]) -> dict[str, Any]:
        try:
            return {name: to_builtins(wire.convert({name: text}, shape))[name]}
        except Invalid:
            if text:
                self.notes.append(f"The link's {name} could not be read, so it is left out.")
            return {}

    def choose_currency(self, costs: list[Tally]) -> None:
        """Follow the one asked for if it is among these, or else the first."""
        codes = [each.currency for each in costs]
        asked = self.selection.currency
        chosen = asked if asked in codes else next(iter(codes), None)
        self.selection = replace(self.selection, currency=chosen)
        self.applied.pop("currency", None)
        self.kept.pop("currency", None)
        if chosen and len(codes) > 1:
            self.kept["currency"] = chosen
            self.currencies = [
                Link(_amount(each), self.url(currency=each.currency), each.currency == chosen)
                for each in costs
            ]

    @property
    def without_range(self) -> dict[str, str]:
        return {k: v for k, v in self.kept.items() if k not in (*_RANGE, "hour")}

    def shared(self, **changes: Any) -> str:
        """For a link to another page, with the same range and filters."""
        return _query({k: v for k, v in self.kept.items() if k in _SHARED} | changes)

    def url(self, **changes: Any) -> str:
        """This page, with some parameters changed. None removes one."""
        return _query(self.kept | changes)

    def ranges(self) -> list[Link]:
        return [
            Link(label, _query({"range": name} | self.without_range), name == self.selection.range)
            for name, label in RANGES.items()
        ]

    def chips(self) -> list[Link]:
        return [
            Link(f"{title_of(name)}: {label_of(name, value)}", self.url(**{name: None}))
            for name, value in self.applied.items()
        ]


def on_day(day: date) -> dict[str, Any]:
    return {"range": "custom", "start": day, "end": day + clock.DAY}


def _query(parameters: dict[str, Any]) -> str:
    return f"?{urlencode({k: key_text(v) for k, v in parameters.items() if v is not None})}"


def _amount(tally: Tally) -> str:
    mark = "*" if tally.uncovered and tally.cost_micros is not None else ""
    return f"{tally.currency} {figures.money(tally.cost_micros)}{mark}"
