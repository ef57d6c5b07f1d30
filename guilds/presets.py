"""What is known of well-known providers, so that nobody has to type it."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from costledger.errors import Invalid, NotFound


@dataclass(frozen=True)
class Quirks:
    needs_key: bool = True
    only_max_tokens: bool = False  # It refuses or ignores the newer name, `max_completion_tokens`.
    refuses_stream_options: bool = False  # It sends a stream's usage unasked.
    states_cost: bool = False  # The cost in its replies is what it bills, in USD.
    min_audio_seconds: int = 0  # It bills a shorter transcription as this long.


@dataclass(frozen=True)
class Preset:
    name: str
    label: str
    base_url: str
    key_variable: str = ""  # Where its SDK looks for the key.
    vendor: str = ""  # Its id in the catalogue of list prices.
    protocol: str = "openai"  # Which also says in what header the key goes.
    quirks: Quirks = Quirks()

    def address(self, given: str | None) -> str:
        if given is None and not self.base_url:
            raise Invalid(f"{self.label} has no usual address. Give your own resource's.")
        return self.base_url if given is None else given


def _remote(name: str, label: str, address: str, vendor: str = "", **quirks: Any) -> Preset:
    variable = f"{name.upper()}_API_KEY"
    return Preset(name, label, f"https://{address}", variable, vendor, quirks=Quirks(**quirks))


def _local(name: str, label: str, port: int) -> Preset:
    return Preset(
        name,
        label,
        f"http://localhost:{port}/v1",
        quirks=Quirks(needs_key=False, only_max_tokens=True),
    )


_ALL = (
    _remote("openai", "OpenAI", "api.openai.com/v1", "openai"),
    Preset(
        "anthropic",
        "Anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_API_KEY",
        "anthropic",
        protocol="anthropic",
    ),
    Preset(
        "gemini",
        "Gemini API",
        "https://generativelanguage.googleapis.com",
        "GEMINI_API_KEY",
        "google",
        protocol="gemini",
    ),
    Preset(
        "vertex",
        "Vertex AI",
        "https://aiplatform.googleapis.com",
        "GOOGLE_API_KEY",
        "vertex",
        protocol="gemini",
    ),
    Preset("azure", "Azure OpenAI", "", "AZURE_OPENAI_API_KEY", "azure", protocol="azure"),
    Preset(
        "bedrock",
        "Amazon Bedrock",
        "https://bedrock-runtime.us-east-1.amazonaws.com",
        "AWS_BEARER_TOKEN_BEDROCK",
        "aws",
        protocol="bedrock",
    ),
    Preset("jev", "Jev", "https://api.typesafe.ai", "TYPESAFE_API_KEY", "typesafe", protocol="jev"),
    _remote("openrouter", "OpenRouter", "openrouter.ai/api/v1", "openrouter", states_cost=True),
    _remote("xai", "xAI", "api.x.ai/v1", "x-ai", states_cost=True),
    _remote("groq", "Groq", "api.groq.com/openai/v1", "groq", min_audio_seconds=10),
    _remote(
        "mistral",
        "Mistral",
        "api.mistral.ai/v1",
        "mistral",
        refuses_stream_options=True,
        only_max_tokens=True,
    ),
    _remote("deepseek", "DeepSeek", "api.deepseek.com", "deepseek", only_max_tokens=True),
    _remote("together", "Together", "api.together.ai/v1", "together", only_max_tokens=True),
    _remote(
        "fireworks", "Fireworks", "api.fireworks.ai/inference/v1", "fireworks", only_max_tokens=True
    ),
    _remote("cerebras", "Cerebras", "api.cerebras.ai/v1", "cerebras"),
    _remote(
        "perplexity",
        "Perplexity",
        "api.perplexity.ai/v1",
        "perplexity",
        states_cost=True,
        only_max_tokens=True,
    ),
    _remote("moonshot", "Moonshot", "api.moonshot.ai/v1", "moonshotai"),
    _remote("zai", "Z.ai", "api.z.ai/api/paas/v4", "zai", only_max_tokens=True),
    _remote("voyage", "Voyage", "api.voyageai.com/v1", "voyageai"),
    _remote(
        "deepinfra",
        "DeepInfra",
        "api.deepinfra.com/v1/openai",
        states_cost=True,
        only_max_tokens=True,
    ),
    Preset(
        "vercel",
        "Vercel AI Gateway",
        "https://ai-gateway.vercel.sh/v1",
        "AI_GATEWAY_API_KEY",
        quirks=Quirks(states_cost=True),
    ),
    _local("ollama", "Ollama", 11434),
    _local("vllm", "vLLM", 8000),
    _local("llamacpp", "llama.cpp", 8080),
    _local("lmstudio", "LM Studio", 1234),
)
_REGIONAL_VERTEX = re.compile(r"([\w-]+-aiplatform|aiplatform\.\w+\.rep)\.googleapis\.com")
PRESETS = {preset.name: preset for preset in _ALL}


def get_preset(name: str) -> Preset:
    if name not in PRESETS:
        detail = f"There is no preset {name[:40]!r}. There are: {', '.join(PRESETS)}."
        raise NotFound(detail, "preset_not_found")
    return PRESETS[name]


@cache
def _by_host() -> dict[str | None, Preset]:
    """A local address says nothing of what listens there."""
    remote = (each for each in _ALL if each.quirks.needs_key and each.base_url)
    return {urlsplit(each.base_url).hostname: each for each in remote}


def preset_of(name: str, base_url: str) -> Preset | None:
    """The named one, or else the one whose host this is, exactly."""
    host = urlsplit(base_url).hostname or ""
    is_vertex = _REGIONAL_VERTEX.fullmatch(host)
    return PRESETS.get(name) or (PRESETS["vertex"] if is_vertex else _by_host().get(host))
