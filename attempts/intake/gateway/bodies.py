"""Finds the JSON in a request's body. The body itself goes to the provider as it came."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable

from django.core.exceptions import SuspiciousOperation
from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.http.multipartparser import MultiPartParser, MultiPartParserError

from costledger.errors import Invalid, TooLarge
from costledger.http.bodies import MAX_REQUEST_BYTES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Each gives at most so many bytes, however far the body would expand.
_DECODERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": lambda body, limit: gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit),
    "deflate": lambda body, limit: zlib.decompressobj().decompress(body, limit),
    "zstd": lambda body, limit: zstd.ZstdFile(io.BytesIO(body)).read(limit),
}


def decompress(body: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return body
    if encoding not in _DECODERS:
        detail = f"Content-Encoding must be {', '.join(_DECODERS)}, or absent."
        raise Invalid(detail, "unsupported_encoding")
    try:
        decoded = _DECODERS[encoding](body, MAX_REQUEST_BYTES + 1)
    except (zstd.ZstdError, zlib.error, gzip.BadGzipFile, EOFError):
        raise Invalid(f"The body is not valid {encoding}.") from None
    if len(decoded) > MAX_REQUEST_BYTES:
        raise TooLarge("The decoded body", MAX_REQUEST_BYTES)
    return decoded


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
