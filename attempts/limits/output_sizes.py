"""How long a model's reply can be, where its rate does not say."""

import re
from functools import lru_cache
from typing import NamedTuple


class OutputSize(NamedTuple):
    most: int  # No reply is longer.
    accepted: int  # The provider is sure to take a cap this high.


_ANY_MODEL = OutputSize(131_072, 4096)
# The first that fits. Models that think need room for it, or they answer nothing.
_FAMILIES = (
    (r"-(chat|image|tts|audio|realtime|search|transcribe)|gpt-4o-2024-05", _ANY_MODEL),
    (r"(^|/)gpt-4(-0\d{3})?$", OutputSize(8192, 1024)),  # Its input shares those 8,192.
    (r"gpt-4o", OutputSize(16_384, 16_384)),
    (r"gpt-4\.1", OutputSize(32_768, 32_768)),
    (r"gpt-5-pro", OutputSize(272_000, 32_768)),
    (r"(^|/)(gpt-[5-9]|o[134])", OutputSize(131_072, 32_768)),
    (r"gemini-(2\.5|[3-9])", OutputSize(131_072, 32_768)),
    (r"claude-(3-7|[a-z]+-[4-9])", OutputSize(131_072, 16_384)),
    (r"meta\.llama[23]-", OutputSize(8192, 2048)),
)
# These may write until their context is full.
_LONG_WINDED = ((r"deepseek", 393_216), (r"grok|kimi|glm|minimax", 262_144))


@lru_cache(maxsize=4096)
def output_size(model: str, stated: int | None) -> OutputSize:
    """`stated` is the rate's own figure."""
    if stated:
        return OutputSize(stated, stated)
    name = model.lower()
    for pattern, most in _LONG_WINDED:
        if re.search(pattern, name):
            return _ANY_MODEL._replace(most=most)
    return next((size for pattern, size in _FAMILIES if re.search(pattern, name)), _ANY_MODEL)
