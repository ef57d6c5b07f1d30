"""What a protocol's module defines: its endpoints, and a reader of each one's replies."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec.structs import replace

from attempts.protocols.bounds import Demand, demand_of
from attempts.protocols.decoding import dig, members_of, model_name, value_of
from attempts.protocols.meter import Meter
from attempts.protocols.placeholders import forget_placeholders
from attempts.protocols.routes import Target, pattern_of
from attempts.values.completion import Awaiting, Completion, Ending
from attempts.values.costs import Billing
from attempts.values.gaps import Gap
from attempts.values.reservation import AnalysisKind
from costledger import wire
from costledger.errors import Invalid

if TYPE_CHECKING:
    from attempts.protocols.later import Results
    from attempts.protocols.protocol import Protocol
    from attempts.protocols.streams import Stream

# They choose the account or the version of the API, so a later question must repeat them.
_LASTING_HEADERS = (
    *("openai-organization", "openai-project", "openai-beta"),
    *("anthropic-workspace-id", "anthropic-version", "anthropic-beta"),
)
_WHOLE_NUMBER = re.compile(r"[0-9]{1,15}(\.0)?")
_OBJECT_ID = re.compile(pattern_of("{id}"), re.ASCII)


@dataclass(slots=True)
class Request:
    """What the ledger and the reader of the reply need to know of a request."""

    model: str
    json: bytes = field(repr=False)
    is_stream: bool = False
    output_cap: int | None = None  # For each choice.
    cap_field: tuple[str, ...] = ()  # Where a cap could be added.
    is_cap_misnamed: bool = False  # It has a cap, under a name that this provider may ignore.
    thinking_budget: int = 0  # The provider refuses a cap that is no higher.
    choices: int = 1
    uploads: Sequence[bytes] = field(default=(), repr=False)  # The files of a multipart body.
    target: Target = field(default_factory=Target)
    is_background: bool = False
    unpriced_extras: tuple[str, ...] = ()  # That it turns on, and that no reply counts.
    min_audio_seconds: int = 0  # That the provider bills.
    is_stored: bool = False  # The provider keeps its reply, though it would not by default.
    units: dict[str, int] = field(default_factory=dict)  # Those that the request settles.
    analysis_kind: AnalysisKind | None = None
    fallbacks: tuple[str, ...] | None = None  # As on a `Completion`.
    bills_declined: bool = False  # A model that hands over to a fallback may be billed too.
    # What it asks for, in case the reply does not say.
    service_tier: Any = None
    region: Any = None
    completion_window: Any = None
    asks_for_search: bool = False  # Which the provider bills once for the call.
    allows_search: bool = False  # Which the provider may bill, at a price that varies.
    # The body to send instead, which asks for a usage event that the caller does not expect.
    asking_for_usage: bytes | None = field(default=None, repr=False)
    is_valid_answer: Callable[[Any], bool] | None = None

    def tools(self) -> list[Any]:
        """Decoded only when asked for, because few replies depend on them."""
        tools = value_of((members_of(self.json) or {}).get("tools", b"null"))
        return tools if type(tools) is list else []


class ReplyReader:
    """Gathers what one reply says, from its whole body or from each event of its stream."""

    may_send_placeholders: ClassVar[bool] = True

    def __init__(self, request: Request) -> None:
        self.request = request
        self.headers: Mapping[str, str] = {}  # The reply's.
        self.served_model: Any = None
        self.ended = False  # The stream's last event has arrived.
        self.is_ending = False  # What more arrives must wait for the commit.
        self.failed = False
        self.continuable_id: Any = None  # By which a later call can take this one as its start.
        self.awaited_id: Any = None  # Of work that the provider goes on with.

    def read_whole(self, body: bytes) -> str:
        """Return the code of what is wrong with the answer, if anything."""
        raise NotImplementedError

    def read_event(self, data: bytes) -> bool:
        """Return whether the client should get this event."""
        return True

    def is_whole(self, was_interrupted: bool) -> bool:
        """Whether the events so far make a whole stream."""
        return self.ended

    def meter(self) -> Meter:
        raise NotImplementedError

    def objects_made(self) -> Iterable[Any]:
        """The ids of what the provider now stores."""
        return ()

    def error_event(self, protocol: "Protocol", code: str, message: str) -> bytes:
        """An event on which the protocol's SDK raises."""
        return b"event: error\ndata: %b\n\n" % protocol.error_body(500, code, message)

    def completion(self, outcome: Ending, error: str = "", *gaps: Gap) -> Completion:
        """Of a call that the provider took on."""
        meter = self.meter()
        if self.may_send_placeholders:
            forget_placeholders(meter, succeeded=outcome == "success")
        if self.request.allows_search and meter.has_work and "webSearches" not in meter.counts:
            meter.gaps.append(Gap.SEARCH_COUNT)
        meter.gaps[:0] = gaps  # First, because only so many are kept and holds depend on these.
        ended = self._completion(meter, outcome, error)
        if self.request.target.is_shared:
            ended = replace(ended, made=tuple(filter(is_object_id, self.objects_made())))
        if is_object_id(self.continuable_id):
            ended = replace(ended, continuable_id=self.continuable_id)
        if is_object_id(self.awaited_id):
            ended = replace(ended, outcome="uncertain", awaits=self._where_to_ask())
        return ended

    def _where_to_ask(self) -> Awaiting:
        target = self.request.target
        headers = {name: target.headers[name] for name in _LASTING_HEADERS & target.headers.keys()}
        path = f"{target.path}/{self.awaited_id}"
        return Awaiting(self.awaited_id, path, target.query, headers, target.caller_used_bearer)

    def rejection(self, error: str) -> Completion:
        """Of a call that got an HTTP error, for which a count of zero is true."""
        return self._completion(self.meter(), "failure", error)

    def _completion(self, meter: Meter, outcome: Ending, error: str) -> Completion:
        # Azure's body may only repeat the name of the deployment.
        named = self.headers.get("x-ms-served-model") or self.served_model
        served = meter.served_model or model_name(named)
        return meter.completion(outcome, error, served, self.request.fallbacks)


class Endpoint:
    """One kind of billed call. Several routes, of several protocols, may lead to it."""

    name: ClassVar[str]  # Stored on attempts.
    reader: ClassVar[type[ReplyReader]]
    billing: ClassVar[Billing] = Billing()
    takes_forms: ClassVar[bool] = False  # Multipart bodies.
    json_part: ClassVar[str] = ""  # The part that holds the JSON, where the fields do not.

    def read_request(self, json: bytes, target: Target) -> Request:
        raise NotImplementedError

    def demand(self, request: Request, if_unknown: int) -> Demand:
        """`if_unknown` input tokens stand for content that the provider fetches or holds."""
        return demand_of(request, if_unknown)

    def framing(self, request: Request, headers: Mapping[str, str]) -> "type[Stream] | None":
        """How a reply with these headers streams, if not as server-sent events."""
        return None

    def results(
        self, state: bytes, awaiting: Awaiting, headers: Mapping[str, str]
    ) -> "Results | None":
        """From the provider's account of work that ends later. None until it has ended."""
        return None


def model_in(target: Target, in_body: str | None = None) -> str:
    """The provider goes by the path, where that names a model."""
    if model := target.model:
        return wire.convert(model, wire.ModelName, "model")
    if in_body is None:
        raise Invalid("Object missing required field `model`")
    return in_body


def is_object_id(value: Any) -> bool:
    return type(value) is str and _OBJECT_ID.fullmatch(value) is not None


def positive(value: Any) -> int | None:
    """Many servers also take a whole number as text, or with a point."""
    if type(value) in (str, float) and _WHOLE_NUMBER.fullmatch(str(value)):
        value = int(float(value))
    return value if type(value) is int and value > 0 else None


def fallbacks_in(*choices: Any) -> tuple[str, ...] | None:
    """The models named in a request's lists of fallbacks, or None if it has no such list."""
    if not any(choices):
        return None
    listed = (each for choice in choices if type(choice) is list for each in choice)
    names = (model_name(each.get("model") if type(each) is dict else each) for each in listed)
    return tuple(filter(None, names))


def routes_to_search(model: str, plugins: Any) -> bool:
    """OpenRouter's two ways to add a web search to any model."""
    if model.endswith(":online"):
        return True
    return type(plugins) is list and any(
        dig(plugin, "id") == "web" and plugin.get("enabled") is not False for plugin in plugins
    )
