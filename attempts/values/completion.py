"""How an attempt ended."""

from typing import Literal

import msgspec

from pricing.tariff import UNKNOWN_USAGE, Tariff, Usage

Ending = Literal["success", "failure", "uncertain"]

PENDING = ("reserved", "dispatching")
# The error of a call that provably reached nobody, and so cannot be billed.
NEVER_CONNECTED = "connect_failed"


class Completion(msgspec.Struct, frozen=True, rename="camel"):
    """How an attempt ended."""

    outcome: Ending
    error: str = ""
    usage: Usage = UNKNOWN_USAGE
    served_model: str = ""
    # The provider bills something that these counts leave out, or that no rate can express.
    billed_beyond_usage: bool = False


class Cost(msgspec.Struct, frozen=True):
    exact: int | None = None
    micros: int | None = None
    covered: bool = False


def cost_of(completion: Completion, tariff: Tariff | None, endpoint: str) -> Cost:
    """What the ledger, `verify` and offline runs all mean by an attempt's cost."""
    charge = tariff and tariff.charge(completion.usage, **output_rules(endpoint))
    if not charge:
        return Cost()
    covered = not charge.gaps and not completion.billed_beyond_usage
    return Cost(charge.exact, charge.cost_micros, covered)


def output_rules(endpoint: str) -> dict[str, bool]:
    return {"has_output": endpoint != "embeddings", "free_output": endpoint == "systemone"}
