"""JSON as it crosses the API: camelCase, strictly typed, and refused with a reason."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from msgspec import Meta

from costledger.choices import allowed_fields, allowed_values
from costledger.errors import Invalid

T = TypeVar("T")

MAX_COUNT = 2**53 - 1
MAX_BATCH_ITEMS = 1000
MAX_JSON_VALUES = 1_000_000

_PATTERN_MEANINGS: dict[str, str] = {}


def matching(pattern: str, meaning: str, **constraints: Any) -> Meta:
    """Constrain a string to `pattern`, which errors then call `meaning`."""
    anchored = rf"^(?:{pattern})$(?!\n)"
    _PATTERN_MEANINGS[f"`str` matching regex {anchored!r}"] = meaning
    return Meta(pattern=anchored, **constraints)


def printable(max_length: int, min_length: int = 1) -> Meta:
    return matching(
        r"[^\x00-\x1f\x7f-\x9f]*", "printable text", min_length=min_length, max_length=max_length
    )


Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
Label = Annotated[str, printable(64)]
ModelName = Annotated[str, printable(200)]
Note = Annotated[str, printable(500, min_length=0)]
Name = Annotated[
    str,
    matching(
        r"[A-Za-z0-9][A-Za-z0-9._-]{0,47}",
        "a name of up to 48 letters, digits, '.', '_' or '-' that starts with a letter or digit",
    ),
]
Currency = Annotated[str, matching("[A-Za-z]{3}", "a three-letter currency code")]
Amount = Annotated[
    str,
    matching(
        r"[0-9]{1,9}(\.[0-9]{1,6})?", "a decimal string with up to 9 integer and 6 decimal digits"
    ),
]


class Body(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """Base of every JSON object that the API reads or writes."""


class Batch(Body):
    """Items stay undecoded, so that a bad one can be refused alone."""

    items: Annotated[list[msgspec.Raw], Meta(max_length=MAX_BATCH_ITEMS)]


def _explain(error: Exception, subject: str, shape: Any) -> Invalid:
    reason = str(error)
    for pattern, meaning in _PATTERN_MEANINGS.items():
        reason = reason.replace(pattern, meaning)
    reason, _, path = reason.partition(" - at `$")
    if reason.startswith("Invalid enum value") and (values := allowed_values(shape, path)):
        reason = f"{reason[:80]}. Use one of: {', '.join(values)}"
    elif "unknown field" in reason and len(fields := ", ".join(allowed_fields(shape, path))) < 280:
        reason = f"{reason[:100]}. Use any of: {fields}" if fields else reason
    place = path.strip(".`") or subject
    return Invalid(f"{place}: {reason}"[:400] if place else reason[:400])


def check_density(data: bytes | msgspec.Raw) -> None:
    """A few megabytes of `[],[],…` would decode into gigabytes, so count before decoding."""
    if len(data) > MAX_JSON_VALUES and sum(map(bytes(data).count, b",[{")) > MAX_JSON_VALUES:
        raise Invalid(f"The JSON has more than {MAX_JSON_VALUES:,} commas and opening brackets.")


def leniently(parse: Callable[[Any], T], data: bytes | msgspec.Raw) -> T:
    """Also take what Python and JavaScript write but JSON forbids: NaN, and half of an emoji."""
    try:
        return parse(data)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError as error:
        try:
            value = json.loads(bytes(data).decode(), parse_constant=lambda _: None)
        except ValueError:
            raise error from None
        return parse(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def decode(data: bytes | msgspec.Raw, shape: type[T], *, any_size: bool = False) -> T:
    if not any_size:
        check_density(data)
    try:
        return leniently(partial(msgspec.json.decode, type=shape), data)
    except RecursionError:
        raise Invalid("The JSON is nested too deeply.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _explain(error, "", shape) from None


def convert(value: Mapping[str, Any] | str, shape: Any, subject: str = "") -> Any:
    """Read typed values from text, as in a query string, a header or a command line."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise _explain(error, subject, shape) from None


@dataclass(frozen=True)
class Changes(Generic[T]):
    """New values for some fields of a `T`. A field that is not named stays as it is."""

    values: T
    named: frozenset[str]

    @classmethod
    def decode(cls, data: bytes, shape: type[T]) -> "Changes[T]":
        values, given = decode(data, shape), decode(data, dict)
        fields = msgspec.structs.fields(shape)  # type: ignore[arg-type]
        return cls(values, frozenset(each.name for each in fields if each.encode_name in given))

    @classmethod
    def of(cls, shape: type[T], **fields: Any) -> "Changes[T]":
        values = convert({camel(name): value for name, value in fields.items()}, shape)
        return cls(values, frozenset(fields))

    def as_json(self) -> dict[str, Any]:
        whole = msgspec.to_builtins(self.values)
        return {camel(name): whole[camel(name)] for name in sorted(self.named)}


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))
