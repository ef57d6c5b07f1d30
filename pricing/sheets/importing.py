"""Telling which kind of sheet a file is, and reading it."""

from decimal import Decimal
from typing import Any

import msgspec

from costledger import wire
from costledger.errors import Invalid
from costledger.spreadsheets.grids import as_utf8
from pricing.sheets import genai_prices, litellm, own_csv
from pricing.sheets.offers import Sheet

MAX_SHEET_BYTES = 10 * 2**20
_decimals = msgspec.json.Decoder(float_hook=Decimal)


# What reading parsed JSON raises, where it does not have the shape expected.
NOT_THIS_SHAPE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


def decode_sheet(data: bytes) -> Any:
    wire.check_density(data)
    try:
        return _decimals.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Invalid(f"The file is not valid JSON: {error}") from None
    except ArithmeticError:
        raise Invalid("The file has a number whose exponent is too large.") from None


def read_sheet(data: bytes, file_name: str) -> Sheet:
    data = as_utf8(data)
    if not data.lstrip().startswith((b"{", b"[")):
        sheet = own_csv.read(data, "".join(filter(str.isprintable, file_name))[:200])
    else:
        parsed = decode_sheet(data)
        kind = genai_prices if genai_prices.is_catalogue(parsed) else litellm
        try:
            sheet = Sheet(kind.NAME, kind.read(parsed), is_public=True)
        except NOT_THIS_SHAPE:
            raise Invalid("This JSON is neither LiteLLM's price sheet nor genai-prices'.") from None
    if not any(offer.terms for offer in sheet.offers):
        raise Invalid("The file holds no rates.")
    return sheet
