"""Responses, also in the background, and their compaction."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.base import Endpoint, ReplyReader, Request
from attempts.protocols.bounds import Demand
from attempts.protocols.decoding import (
    ABSENT,
    LooseDecoder,
    dig,
    is_collection,
    model_name,
    value_of,
)
from attempts.protocols.later import Results
from attempts.protocols.meter import Meter, Vocabulary
from attempts.protocols.openai.requests import Envelope
from attempts.protocols.openai.usage import read_usage
from attempts.protocols.placeholders import brings_up_to_date, has_counts, merge_usage
from attempts.protocols.protocol import Protocol
from attempts.protocols.routes import Target
from attempts.protocols.streams import read_reply
from attempts.values.completion import Awaiting
from attempts.values.gaps import Gap
from costledger import wire

_BILLED_ITEMS = {
    "web_search_call": "webSearches",
    "x_search_call": "socialSearches",
    "file_search_call": "storageSearches",
    "code_interpreter_call": "codeExecutions",
    "shell_call": "codeExecutions",
    "image_generation_call": "images",
}
# Tokens are all that these cost. So it is for the output of any call.
_FREE_ITEMS = {
    *("message", "reasoning", "compaction", "function_call", "custom_tool_call", "computer_call"),
    *("local_shell_call", "apply_patch_call", "tool_search_call", "additional_tools", "program"),
    *("mcp_call", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response", "clock_call"),
    *("reasoning_deadline", "current_time_reminder", "configuration_update"),
}
_TOOL_USAGE = Vocabulary({"webSearches": ("web_search.num_requests",)}, free=r"image_gen\..*")
_LAST_EVENTS = (
    "response.completed",
    "response.incomplete",
    "response.failed",
    "response.cancelled",
)
_UNDER_WAY = ("queued", "in_progress", "cancelling")


class _Item(msgspec.Struct):
    id: Any = None
    type: Any = None
    status: Any = None
    action: Any = None
    environment: Any = None
    container_id: Any = None


class _Response(msgspec.Struct):
    id: Any = None
    model: Any = None
    status: Any = None
    usage: Any = None
    error: Any = None
    service_tier: Any = None
    background_options: Any = None
    tool_usage: Any = None
    tools: Raw = ABSENT
    output: Raw = ABSENT


class _Event(msgspec.Struct):
    type: Any = None
    response: Raw = ABSENT
    item: _Item | None = None


_decode_response, _decode_event = LooseDecoder(_Response), LooseDecoder(_Event)
_decode_items = msgspec.json.Decoder(list[_Item], float_hook=float)


class _Reader(ReplyReader):
    _response = _Response()
    _usage_is_latest = False
    _tier: Any = None

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._usage: dict[str, Any] = {}
        self._streamed_items: list[_Item] = []

    def read_whole(self, body: bytes) -> str:
        response = self._take(body)
        self.ended = response.status not in _UNDER_WAY
        if response.error or response.status in ("failed", "cancelled"):
            return "provider_error"
        return "" if is_collection(response.output) else "invalid_response"

    def read_event(self, data: bytes) -> bool:
        event = _decode_event(data) or _Event()
        self.failed |= event.type in ("error", "response.failed", "response.cancelled")
        self.ended = event.type in _LAST_EVENTS
        if is_collection(event.response):
            self._take(event.response)
        elif event.item and event.type == "response.output_item.done":
            self._streamed_items.append(event.item)
        return True

    def _take(self, data: bytes | Raw) -> _Response:
        response = self._response = _decode_response(data) or _Response()
        self.served_model = response.model or self.served_model
        self.continuable_id = response.id
        goes_on = self.request.is_background and response.status in _UNDER_WAY
        self.awaited_id = response.id if goes_on else None
        if response.service_tier and response.service_tier != "auto":
            self._tier = response.service_tier
        self._usage_is_latest = brings_up_to_date(self._usage, response.usage)
        self._usage = merge_usage(self._usage, response.usage)
        return response

    def objects_made(self) -> Iterable[Any]:
        """Not what its output merely names: a model, or a caller's own server, can write any id."""
        items = self._items(Meter())
        boxes = (item.container_id or dig(item.environment, "container_id") for item in items)
        return self._response.id, *(item.id for item in items), *boxes

    def error_event(self, protocol: Protocol, code: str, message: str) -> bytes:
        """With the event's own fields, and the `error` object that makes the SDK raise."""
        own = {"type": "error", "code": code, "message": message, "param": None}
        fields = own | protocol.error_fields(500, code, message)
        return b"event: error\ndata: %b\n\n" % msgspec.json.encode(fields)

    def meter(self) -> Meter:
        meter = read_usage(self._usage, self.request, self.served_model, self._tier)
        if self._usage and not (self.ended and self._usage_is_latest):
            meter.gaps.append(Gap.CUT_SHORT)
        window = dig(self._response.background_options, "completion_window")
        # A later window is discounted, and no line can say so.
        if (window or self.request.completion_window or "soonest") != "soonest":
            meter.gaps.append(Gap.UNREAD.about("completion_window"))
        self._meter_tools(meter)
        return meter

    def _meter_tools(self, meter: Meter) -> None:
        calls = Counter(self._billed_unit(item, meter) for item in self._items(meter))
        if self._response.tool_usage:
            counted = Meter(self._response.tool_usage, _TOOL_USAGE)
            meter.gaps += counted.gaps
            meter.at_least("webSearches", counted.counts.get("webSearches", 0))
            if self._meter_image_model(meter):
                del calls["images"]
        for unit, count in calls.items():
            if unit and not meter.counts.get(unit):  # The provider's own count is what it bills.
                meter.at_least(unit, count)

    def _items(self, meter: Meter) -> list[_Item]:
        """Some servers leave the output out of a stream's last event."""
        output = self._response.output
        try:
            items = _decode_items.decode(output) if is_collection(output) else []
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
            items = []
            meter.gaps.append(Gap.UNREAD.about("output"))
        return max(items, self._streamed_items, key=len)

    def _billed_unit(self, item: _Item, meter: Meter) -> str | None:
        kind = str(item.type)
        if kind == "web_search_call" and dig(item.action, "type") not in (None, "search"):
            return None  # Opening a page, or finding text in one.
        if kind == "shell_call" and self._runs_locally(item):
            return None
        if kind not in _BILLED_ITEMS and kind not in _FREE_ITEMS and not kind.endswith("_output"):
            meter.gaps.append(Gap.TOOL.about(kind))
        return _BILLED_ITEMS.get(kind)

    def _runs_locally(self, shell_call: _Item) -> bool:
        return dig(shell_call.environment or self._asked_shell_environment, "type") == "local"

    @cached_property
    def _asked_shell_environment(self) -> Any:
        shells = (tool for tool in self.request.tools() if dig(tool, "type") == "shell")
        return dig(next(shells, None), "environment")

    def _meter_image_model(self, meter: Meter) -> bool:
        """The image tool bills tokens at the prices of the model that the request gave it."""
        usage = dig(self._response.tool_usage, "image_gen")
        if not has_counts(usage):
            return False
        tools = value_of(self._response.tools)
        for tool in tools if type(tools) is list else ():
            if dig(tool, "type") == "image_generation" and (model := model_name(tool.get("model"))):
                meter.add_part(read_usage(usage, self.request, model), model)
                return True
        meter.gaps.append(Gap.TOOL.about("image_generation"))
        return False


class Responses(Endpoint):
    name = "responses"
    reader = _Reader

    def read_request(self, json: bytes, target: Target) -> Request:
        asked = wire.decode(json, Envelope)
        request = asked.request(json, target, asked.max_output_tokens)
        request.cap_field = ("max_output_tokens",)
        request.is_background = asked.background is True
        return request

    def results(
        self, state: bytes, awaiting: Awaiting, headers: Mapping[str, str]
    ) -> Results | None:
        """A response repeats all that its bill needs of the request."""
        response = _decode_response(state)
        if response is None or response.id != awaiting.id or response.status in (None, *_UNDER_WAY):
            return None
        request = Request(model_name(response.model), state, target=Target(is_shared=True))
        return Results(read_reply(self, request, state, headers))


class Compaction(Responses):
    name = "compaction"

    def demand(self, request: Request, if_unknown: int) -> Demand:
        """It takes no cap, and writes less than it reads."""
        demand = super().demand(request, if_unknown)
        demand.output_tokens = min(demand.input_tokens + 4096, 32_768)
        return demand
