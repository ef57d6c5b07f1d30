"""The range and filters of a page, which live in its URL."""

from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.http import HttpRequest

from costledger import clock
from costledger.http.api import read_query
from reports.usage.selection import Selection

RANGES = {"today": "Today", "7d": "7 days", "30d": "30 days", "90d": "90 days", "mtd": "This month"}
_RANGE_FIELDS = ("range", "start", "end")
_LABELS = {"analysisKind": "kind", "correlationId": "correlation", "scanId": "scan"}


class Link(NamedTuple):
    label: str
    url: str
    current: bool = False


class Filters:
    def __init__(self, request: HttpRequest, shape: type[Selection]) -> None:
        query = request.GET.copy()
        query.setdefault("range", "30d")
        self.selection: Any = read_query(query, shape)
        self.start, self.end = self.selection.days()
        self.last_day = self.end - clock.DAY
        self.earliest, self.latest = clock.window_start(), clock.today() + clock.DAY
        self._shared = {k: v for k, v in query.items() if k in Selection.__struct_encode_fields__}
        self.applied = {k: v for k, v in self._shared.items() if k not in _RANGE_FIELDS}
        self._kept = {k: v for k, v in query.items() if not k.startswith("before")}

    @property
    def query(self) -> str:
        """For a link to another page, with the same range and filters."""
        return f"?{urlencode(self._shared)}"

    def url(self, **changes: Any) -> str:
        """This page, with some parameters changed. None removes one."""
        return f"?{urlencode({k: v for k, v in (self._kept | changes).items() if v is not None})}"

    def ranges(self) -> list[Link]:
        return [
            Link(label, self.url(range=name, start=None, end=None), name == self.selection.range)
            for name, label in RANGES.items()
        ]

    def chips(self) -> list[Link]:
        return [
            Link(f"{_LABELS.get(name, name)}: {value or 'none'}", self.url(**{name: None}))
            for name, value in self.applied.items()
        ]
