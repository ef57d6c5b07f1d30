"""Finds the JSON in a request's body. The body itself goes to the provider as it came."""

import asyncio
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial

from django.core.exceptions import SuspiciousOperation
from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.http.multipartparser import MultiPartParser, MultiPartParserError

from costledger.errors import Invalid, TooLarge
from costledger.http.bodies import MAX_REQUEST_BYTES, BodyMemory

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIECE_BYTES = 256 * 2**10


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


def read_multipart(content_type: str, body: bytes, json_part: str) -> tuple[bytes, int]:
    """The JSON, and the number of other parts."""
    meta = {"CONTENT_TYPE": content_type, "CONTENT_LENGTH": len(body)}
    try:
        parser = MultiPartParser(meta, io.BytesIO(body), [MemoryFileUploadHandler()])
        fields, files = parser.parse()
    except (MultiPartParserError, SuspiciousOperation, LookupError, ValueError) as error:
        raise Invalid(f"The multipart body is not valid: {str(error)[:100]}") from None
    if json_part not in fields:
        raise Invalid(f"The multipart body has no part named `{json_part}`.")
    return str(fields[json_part]).encode(), len(fields) + len(files) - 1
