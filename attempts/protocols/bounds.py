"""The most tokens that a request can use, for its hold."""

import re

# Providers wrap a request in a prompt of their own, and bill that too.
OVERHEAD_TOKENS = 512
MAX_IMAGE_TOKENS = 6272  # What Jev bills for its largest image.

_INLINE_IMAGE = re.compile(
    rb'"(?:(?:image_)?url"\s*:\s*"data:image\\?/[\w.+-]{1,20};base64,|data_base64"\s*:\s*"'
    rb'|data"\s*:\s*"(?=iVBOR|\\?/9j|R0lGO|UklGR))[A-Za-z0-9+/=\\]{64,}'
)
_ELSEWHERE = re.compile(
    rb'"(?:url|image_url|file_url)"\s*:\s*"http|"(?:file_id|previous_response_id)"\s*:\s*"'
    rb'|"conversation"\s*:\s*["{]|"prompt"\s*:\s*\{'
    rb'|"type"\s*:\s*"(?:web_search|web_fetch|file_search|mcp|item_reference)'
)


def max_input_tokens(json_body: bytes, attached_images: int = 0) -> int:
    """A token is at least one byte of text. An image is held at a fixed size, not by its bytes."""
    text_bytes, images = len(json_body), attached_images
    if b"base64" in json_body:
        for image in _INLINE_IMAGE.finditer(json_body):
            text_bytes, images = text_bytes - (image.end() - image.start()), images + 1
    return OVERHEAD_TOKENS + text_bytes + images * MAX_IMAGE_TOKENS


def refers_elsewhere(json_body: bytes) -> bool:
    """Whether it names content that the provider fetches or already holds, of unknown size."""
    return _ELSEWHERE.search(json_body) is not None
