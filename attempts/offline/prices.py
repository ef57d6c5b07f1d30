"""The optional price of a run. It never comes from a server's rates."""

from pathlib import Path

from costledger import wire
from costledger.errors import Invalid
from costledger.spreadsheets.grids import as_utf8
from costledger.spreadsheets.reader import read_file
from pricing.rates.shapes import RateTerms


class RunPrice(RateTerms, kw_only=True, omit_defaults=True):
    """A rate in the API's format, with where it came from."""

    revision: int | None = None
    source: wire.Note | None = None
    verified_at: str | None = None


def read_price(text: bytes, where: str, model: str) -> RunPrice:
    try:
        price = wire.decode(as_utf8(text), RunPrice)
    except Invalid as refusal:
        raise Invalid(f"{where}: {refusal.detail}") from None
    if price.model != model:
        raise Invalid(f"{where} prices {price.model}, but the run uses {model}.")
    price.currency = price.currency.upper()
    return price


def price_in_folder(folder: Path, model: str) -> RunPrice | None:
    path = folder / "pricing.json"
    return read_price(read_file(path), str(path), model) if path.exists() else None
