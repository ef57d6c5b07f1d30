"""The most tokens that a request can use, for its hold. None is "cannot be known"."""

import re

from attempts.providers.jev import MAX_IMAGE_TOKENS

# Providers wrap a request in a prompt of their own, and bill that too.
OVERHEAD_TOKENS = 512

_INLINE_IMAGE = re.compile(
    rb'(?:"data:image\\?/[\w.+-]{1,20};base64,|"data_base64"\s*:\s*"|"data"\s*:\s*"'
    rb"(?=iVBOR|\\?/9j|R0lGO|UklGR))[A-Za-z0-9+/=\\]{64,}"
)
# Content that the provider fetches or already holds, and so is not in the body.
_ELSEWHERE = re.compile(
    rb'"(?:url|image_url|file_url)"\s*:\s*"http|"(?:file_id|previous_response_id)"\s*:\s*"'
    rb'|"conversation"\s*:\s*["{]|"type"\s*:\s*"(?:web_search|web_fetch|file_search|mcp)'
)
_HINTS = (b'url"', b'_id"', b'"conversation"', b'"tools"')


def max_input_tokens(json_body: bytes, attached_images: int = 0) -> int | None:
    """A token is at least one byte of text. An image is held at a fixed size, not by its bytes."""
    if any(hint in json_body for hint in _HINTS) and _ELSEWHERE.search(json_body):
        return None
    text_bytes, images = len(json_body), attached_images
    if b"base64" in json_body:
        for image in _INLINE_IMAGE.finditer(json_body):
            text_bytes, images = text_bytes - (image.end() - image.start()), images + 1
    return OVERHEAD_TOKENS + text_bytes + images * MAX_IMAGE_TOKENS
