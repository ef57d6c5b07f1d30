"""Takes a request's body apart. The body itself goes to the provider as it came."""

import asyncio
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import msgspec
from django.core.exceptions import SuspiciousOperation
from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from django.utils.datastructures import MultiValueDict

from attempts.protocols.decoding import value_of
from costledger.errors import Invalid, TooLarge
from costledger.http.bodies import MAX_REQUEST_BYTES, BodyMemory, Receive, read_body

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIECE_BYTES = 256 * 2**10
LARGE_BYTES = 2**20  # A larger body is read on a thread, so that other calls go on.


def _inflate(body: bytes) -> Iterator[bytes]:
    decoder = zlib.decompressobj()
    for start in range(0, len(body), PIECE_BYTES):
        yield decoder.decompress(body[start : start + PIECE_BYTES], PIECE_BYTES)
        while not decoder.eof and (
            piece := decoder.decompress(decoder.unconsumed_tail, PIECE_BYTES)
        ):
            yield piece
        if decoder.eof:
            return


def _pieces(file: io.BufferedIOBase) -> Iterator[bytes]:
    return iter(partial(file.read, PIECE_BYTES), b"")


# Each gives a piece at a time, however far the body would expand.
_DECODERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": lambda body: _pieces(gzip.GzipFile(fileobj=io.BytesIO(body))),
    "deflate": _inflate,
    "zstd": lambda body: _pieces(zstd.ZstdFile(io.BytesIO(body))),
}


async def decompress(body: bytes, encoding: str, memory: BodyMemory) -> bytes:
    if encoding not in _DECODERS:
        detail = f"Content-Encoding must be {', '.join(_DECODERS)}, or absent."
        raise Invalid(detail, "unsupported_encoding")
    with io.BytesIO() as decoded:
        try:
            for piece in _DECODERS[encoding](body):
                if decoded.tell() + len(piece) > MAX_REQUEST_BYTES:
                    raise TooLarge("The decoded body", MAX_REQUEST_BYTES)
                memory.add(len(piece))
                decoded.write(piece)
                await asyncio.sleep(0)  # Let other calls run.
        except (zstd.ZstdError, zlib.error, gzip.BadGzipFile, EOFError):
            raise Invalid(f"The body is not valid {encoding}.") from None
        return decoded.getvalue()


class _InMemory(MemoryFileUploadHandler):
    """Whatever its size: the body is in memory already."""

    def handle_raw_input(self, *args: Any, **kwargs: Any) -> None:
        self.activated = True


class Form(NamedTuple):
    fields: MultiValueDict[str, str]
    files: list[bytes]

    def part(self, name: str) -> bytes:
        if name not in self.fields:
            raise Invalid(f"The multipart body has no part named `{name}`.")
        return str(self.fields[name]).encode()

    def as_json(self) -> bytes:
        if len(set(self.fields.getlist("model"))) > 1:
            raise Invalid("The multipart body names more than one model.")
        values: dict[str, Any] = self.fields.dict()
        for name in values.keys() & {"n", "stream"}:
            values[name] = value_of(values[name].lower().encode())
        return msgspec.json.encode(values)


def is_multipart(headers: dict[str, str]) -> bool:
    return headers.get("content-type", "").startswith("multipart/")


def read_form(headers: dict[str, str], body: bytes) -> Form:
    meta = {"CONTENT_TYPE": headers["content-type"], "CONTENT_LENGTH": len(body)}
    try:
        fields, files = MultiPartParser(meta, io.BytesIO(body), [_InMemory()]).parse()
    except (MultiPartParserError, SuspiciousOperation, LookupError, ValueError) as error:
        raise Invalid(f"The multipart body is not valid: {str(error)[:100]}") from None
    return Form(fields, [file.read() for _, named in files.lists() for file in named])


async def receive(
    asgi_receive: Receive, headers: dict[str, str], memory: BodyMemory
) -> tuple[bytes, bytes]:
    """The body as it came, and decompressed."""
    body = await read_body(asgi_receive, int(headers.get("content-length", 0)), memory)
    encoding = headers.get("content-encoding", "identity").lower()
    return body, body if encoding == "identity" else await decompress(body, encoding, memory)
