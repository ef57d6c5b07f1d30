"""Whose bill or provider something is, as the names of presets."""

import re
from functools import lru_cache

from guilds.presets import PRESETS

# Tried in order, because "Azure OpenAI" is Azure's.
_CLOUDS = {
    r"azure|microsoft": {"azure"},
    r"bedrock|amazon|\baws\b": {"bedrock"},
    r"vertex": {"vertex"},
    r"google|\bgcp\b": {"vertex", "gemini"},
}
_OWN_MODELS = {
    "openai": r"(ft:)?(gpt-(?!oss)|chatgpt|o\d|text-embedding-(3|ada)|whisper-1|tts-1|dall-e|sora)",
    "anthropic": r"claude",
}


@lru_cache(maxsize=256)
def vendors_in(text: str) -> frozenset[str]:
    """Such as in `Amazon Web Services`, or in a provider's label such as `openai-eu`."""
    words = re.findall("[a-z]+", text.lower())
    clouds = (names for pattern, names in _CLOUDS.items() if re.search(pattern, " ".join(words)))
    return frozenset(next(clouds, set()) or PRESETS.keys() & words)


def is_made_by(model: str, vendors: set[str]) -> bool:
    return any(re.match(_OWN_MODELS[name], model.lower()) for name in vendors & _OWN_MODELS.keys())
