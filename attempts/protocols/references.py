"""The stored objects that a request or reply names."""

import json
import re
from collections.abc import Iterator
from typing import Any

from attempts.protocols.decoding import dig
from attempts.protocols.structure import NAMED_BY_CALLER, objects_in, plain
from costledger import wire
from costledger.errors import Invalid

Named = dict[str, bool]  # Whether the request changes each object.

_IDS = {
    *("previousresponseid", "comparisonresponseid", "previousmessageid", "conversation"),
    *("fileid", "fileids", "inputfileid", "vectorstoreids", "container", "containerid"),
    *("memorystoreid", "filesearchstorenames", "datastore", "ragcorpus", "ragcorpora"),
}
_NAMED_BY_ID = ("conversation", "container", "audio", "prompt", "voice")
_ADDRESSES = ("fileuri", "gcsuri")
# Anyone can fetch these. Google's own hosts also serve what only the credential may read.
_PUBLIC = re.compile(r"https?://(?![^/?#]*(googleapis|cloud\.google)\.com)[\w.:-]+([/?#]|$)", re.I)


def named_in_request(body: bytes) -> Named:
    wire.check_density(body)
    try:
        value = json.loads(body, object_pairs_hook=_once_each)
    except (ValueError, RecursionError):
        raise Invalid("The body is not JSON that can be read.") from None
    conversation = dig(value, "conversation") or dig(value, "body", "conversation")  # In a batch.
    appended_to = conversation, dig(conversation, "id")
    return {each: each in appended_to for each in named_in(value)}


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers differ on which of two members with one name they take."""
    members = dict(pairs)
    if len(members) < len(pairs):
        raise Invalid("An object in the JSON has two members with one name.")
    return members


def named_in(value: Any) -> Iterator[str]:
    for holder, members in objects_in(value):
        for name, member in members.items() if holder != NAMED_BY_CALLER else ():
            if type(member) in (str, list) and member:
                yield from _named_by(holder, members, plain(name), member)


def named_in_form(name: str, value: str) -> Iterator[str]:
    """A multipart body spells a nested member as `images[][file_id]`."""
    *_, last = "", *re.findall(r"\w+", name)
    return _named_by("", {}, plain(last), value)


def _named_by(holder: str, members: dict[str, Any], name: str, member: Any) -> Iterator[str]:
    if name in _IDS:
        ids = member if type(member) is list else [member]
        yield from (each for each in ids if type(each) is str and each not in ("", "auto"))
    elif type(member) is not str:
        return
    elif name == "cachedcontent":
        yield member.rpartition("/")[2]
    elif (
        (holder, name) in (("s3location", "uri"), ("vertexaisearch", "engine"))
        or (name == "skillid" and member.startswith("skill"))  # Not one of the provider's own.
        or (name in _ADDRESSES and not _PUBLIC.match(member))
        or (name == "id" and (holder in _NAMED_BY_ID or _is_looked_up(holder, members)))
    ):
        yield member


def _is_looked_up(holder: str, item: dict[str, Any]) -> bool:
    """Whether the provider takes this item's content from its store."""
    if holder not in ("input", "items") or item.get("encrypted_content"):
        return False
    kind = item.get("type")
    if kind is None:
        return "content" not in item
    return kind in ("item_reference", "reasoning") or (
        kind == "image_generation_call" and not item.get("result")
    )
