"""The most that a request can use, read from its structure."""

import binascii
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from attempts.protocols import media
from attempts.protocols.decoding import dig, model_name, value_of
from attempts.protocols.structure import objects_in, plain

if TYPE_CHECKING:
    from attempts.protocols.base import Request

# Providers wrap a request in a prompt of their own, and bill that too.
OVERHEAD_TOKENS = 512
TOOL_OVERHEAD_TOKENS = 1024
IMAGE_TOKENS = 12_000
GPT_4O_MINI_IMAGE_TOKENS = 48_169  # It counts more, so that an image costs what it does on gpt-4o.
PAGE_TOKENS = 5000
AUDIO_TOKENS_PER_SECOND = 32
VIDEO_TOKENS_PER_SECOND = 300
SEARCH_TOKENS = 40_000  # What one search finds, which each later step reads again.
TOOL_USES = 10  # Of each tool that the provider runs, unless the request sets a limit.

_FEES = {
    "websearch": "webSearches",
    "googlesearch": "webSearches",
    "enterprisewebsearch": "webSearches",
    "browsersearch": "webSearches",
    "xsearch": "socialSearches",
    "filesearch": "storageSearches",
    "code": "codeExecutions",
    "shell": "codeExecutions",
    "imagegeneration": "images",
}
# The caller runs these. Any other tool is taken for one that the provider runs.
_CALLERS_TOOLS = (
    *("function", "custom", "namespace", "toolspec", "cachepoint", "toolsearch", "bash"),
    *("texteditor", "computer", "memory", "localshell", "applypatch"),
)
_HELD_BY_PROVIDER = {
    *("previousmessageid", "conversation", "cachedcontent", "container"),
    *("mcpservers", "promptvariables"),
}
_ENCODED = {"data", "bytes"}
_CONTENT = _ENCODED | {"url", "imageurl", "fileurl", "filedata", "fileid", "fileuri", "uri"}
_CITED = ("citations", "sources", "action")  # Named, and not fetched.
_SEARCHES_UNASKED = re.compile("-search-|sonar|compound|deep-research")
_IMAGE_STARTS = (b"\x89PNG", b"\xff\xd8", b"GIF8")


@dataclass(slots=True)
class Demand:
    input_tokens: int
    units: Counter[str] = field(default_factory=Counter)
    helpers: tuple[str, ...] = ()  # Other models that tools may call.
    continues: str = ""  # The id of an earlier response, whose size the ledger may know.
    output_tokens: int | None = None  # Where the input settles that, and no cap does.


def demand_of(request: "Request", if_unknown: int) -> Demand:
    image_tokens = GPT_4O_MINI_IMAGE_TOKENS if "gpt-4o-mini" in request.model else IMAGE_TOKENS
    # A token is at least one byte of text.
    tokens = OVERHEAD_TOKENS + len(request.json) + len(request.uploads) * image_tokens
    reading = _Reading(Demand(tokens), image_tokens)
    for holder, members in objects_in(value_of(request.json)):
        reading.take(holder, members)
    demand, unseen = reading.demand, if_unknown if reading.is_open_ended else 0
    if request.asks_for_search or request.allows_search or _SEARCHES_UNASKED.search(request.model):
        demand.units["webSearches"] += TOOL_USES
    found = min(demand.units["webSearches"] * SEARCH_TOKENS, if_unknown)
    demand.input_tokens += reading.has_tools * TOOL_OVERHEAD_TOKENS
    demand.input_tokens += max(unseen, found) + bool(demand.continues) * if_unknown
    return demand


@dataclass(slots=True)
class _Reading:
    demand: Demand
    image_tokens: int
    has_tools: bool = False
    is_open_ended: bool = False
    tool_uses: int = TOOL_USES

    def take(self, holder: str, members: dict[str, Any]) -> None:
        if len(members) == 2 and type(members.get("content")) is str and "role" in members:
            return  # A plain message, as most are.
        if holder == "tools":
            self._take_tool(members)
            return
        if holder == "":
            self.tool_uses = _count(members.get("max_tool_calls")) or TOOL_USES
            self.demand.continues = model_name(members.get("previous_response_id"))
        kind = members.get("type")
        if kind == "image_generation_call" and type(image := members.get("result")) is str:
            self.demand.input_tokens += self.image_tokens - len(image)
        if holder in _CITED or (type(kind) is str and kind.endswith("execution_output")):
            return
        if "image" in (holder, members.get("type")) and type(members.get("source")) is dict:
            members["source"]["format"] = "image"  # The source itself need not say what it is.
        if members.get("type") == "item_reference" or (holder == "prompt" and "id" in members):
            self.is_open_ended = True
        for spelled, member in members.items():
            name = plain(spelled)
            if name in _HELD_BY_PROVIDER:
                self.is_open_ended |= bool(member) and holder in ("", "thread")
            elif name in _CONTENT and type(member) is str:
                self._take_content(name, member, _kind(holder, members))

    def _take_tool(self, tool: dict[str, Any]) -> None:
        self.has_tools = True
        is_typed = "type" in tool or "input_schema" in tool
        kinds = (
            [str(tool.get("type") or "custom")]
            if is_typed
            else [k for k in tool if tool[k] is not None]
        )
        for kind in map(plain, kinds):
            if kind.startswith(_CALLERS_TOOLS) or dig(tool, "environment", "type") == "local":
                continue
            if unit := next((_FEES[start] for start in _FEES if kind.startswith(start)), None):
                self.demand.units[unit] += _count(tool.get("max_uses")) or self.tool_uses
            self.is_open_ended |= unit != "webSearches"
            if helper := model_name(tool.get("model")):
                self.demand.helpers += (helper,)

    def _take_content(self, name: str, content: str, kind: str) -> None:
        if content.startswith("data:"):
            kind, _, encoded = content.partition(",")
        elif name in _ENCODED or (name == "filedata" and not content.startswith("http")):
            encoded = "" if "text" in kind or "thinking" in kind else content
        elif "image" in kind or "screenshot" in kind:
            self.demand.input_tokens += self.image_tokens
            return
        else:
            self.is_open_ended |= "result" not in kind
            return
        if encoded:
            tokens = self._media_tokens(encoded, kind)
            self.is_open_ended |= tokens is None
            self.demand.input_tokens += (tokens or 0) - len(encoded)

    def _media_tokens(self, encoded: str, kind: str) -> int | None:
        start = _decoded(encoded[:24])
        if start.startswith(b"%PDF") or "pdf" in kind:
            pages = media.max_pages(_decoded(encoded))
            return pages and pages * PAGE_TOKENS
        if "image" in kind or start.startswith(_IMAGE_STARTS) or start[8:12] == b"WEBP":
            return self.image_tokens
        if "audio" in kind:
            length = media.max_seconds(_decoded(encoded), kind)
            self.demand.units["audioSeconds"] += length
            return length * AUDIO_TOKENS_PER_SECOND
        if "video" in kind or start[4:8] == b"ftyp":
            seconds = media.stated_seconds(_decoded(encoded))
            return (
                int(min(seconds, len(encoded)) + 1) * VIDEO_TOKENS_PER_SECOND if seconds else None
            )
        return None if start.startswith(b"PK") else len(encoded)  # An office file is compressed.


def _kind(holder: str, members: dict[str, Any]) -> str:
    """All that says what some content is."""
    names = ("type", "media_type", "mimeType", "mime_type", "format")
    return " ".join(
        [holder, *(members[name][:100] for name in names if type(members.get(name)) is str)]
    )


def _decoded(base64: str) -> bytes:
    """Google's SDK uses the alphabet for URLs."""
    try:
        return binascii.a2b_base64(base64.replace("-", "+").replace("_", "/") + "==")
    except ValueError:
        return b""


def _count(value: Any) -> int:
    return min(value, 10_000) if type(value) is int and value > 0 else 0
