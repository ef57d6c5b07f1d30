"""What providers and routers themselves say that a call cost, in USD."""

from typing import Any

from attempts.protocols.decoding import dig
from attempts.protocols.meter import Meter
from attempts.values.gaps import Gap

_TICKS_PER_USD = 10**10

FIGURES = ("cost", "estimated_cost", "cost_in_usd_ticks")
PATHS = (
    "cost",  # OpenRouter and Vercel.
    "cost.total_cost",  # Perplexity.
    "estimated_cost",  # DeepInfra.
    "cost_in_usd_ticks",  # xAI.
    "is_byok",
    "cost_details.upstream_inference_cost",
    "market_cost",
)
# Parts of the figures above, and a proxy's own estimate.
FREE = r"cost\..* | cost_details\..* | gateway_cost | pydantic_ai_gateway\.cost_estimate"


def read(meter: Meter, usage: Any) -> None:
    parts = dig(usage, "cost")
    if type(parts) is dict and parts.get("total_cost") is None and any(parts.values()):
        meter.gaps.append(Gap.UNREAD.about("cost"))
    if not meter.values or (type(parts) is dict and not _is_in_usd(parts)):
        return
    # Perplexity has no free calls: its zero is what a stream says until the cost is known.
    total = meter.amount("cost.total_cost") or None
    amounts = [meter.amount("cost"), total, meter.amount("estimated_cost")]
    if (ticks := meter.amount("cost_in_usd_ticks")) is not None:
        amounts.append(ticks / _TICKS_PER_USD)
    stated = next((amount for amount in amounts if amount is not None), None)
    if stated is not None and meter.values.get("is_byok") is True:
        # The router charges only its fee, and the caller's own provider bills the rest.
        upstream = meter.amount("cost_details.upstream_inference_cost") or meter.amount(
            "market_cost"
        )
        if not upstream and stated:
            meter.gaps.append(Gap.UNREAD.about("is_byok"))
        stated = stated + upstream if upstream else None
    meter.stated_usd = stated


def _is_in_usd(parts: dict[str, Any]) -> bool:
    return str(parts.get("currency") or "USD").upper() == "USD"
