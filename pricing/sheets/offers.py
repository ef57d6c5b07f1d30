"""What every sheet's reader gives, and how a public sheet's prices become a rate."""

from decimal import ROUND_HALF_UP, Decimal
from typing import Any, NamedTuple

import msgspec

from costledger import wire
from costledger.errors import Invalid
from pricing.money import MILLION, to_decimal_string
from pricing.rates.matching import Clause
from pricing.rates.shapes import SHORT_FIELDS, RateTerms
from pricing.units import Unit, per_text

MAX_PRICE = 10**9


class Listed(NamedTuple):
    """One price in a sheet: `price` USD for `per` of the unit."""

    unit: Unit
    price: Any
    per: int
    above: int | None = None
    when: dict[str, str] | None = None


class Offer(msgspec.Struct):
    """One model's prices in a sheet. With no `terms`, it cannot be imported."""

    model: str
    vendor: str = ""
    listed_as: str = ""  # The sheet's own name for it, where that adds a prefix.
    first_party: bool = False
    terms: RateTerms | None = None
    later: list[RateTerms] = []  # Changes that are already announced.
    left_out: list[str] = []  # What a rate cannot express.
    fault: str = ""  # The first thing that is wrong with it, and not merely left out.
    match: Clause | None = None  # The other names that mean it.

    @property
    def all_terms(self) -> list[RateTerms]:
        return [self.terms, *self.later] if self.terms else []

    def named(self, model: str, provider: str | None = None) -> "Offer":
        def renamed(terms: RateTerms) -> RateTerms:
            return msgspec.structs.replace(terms, model=model, provider=provider)

        terms, later = self.terms and renamed(self.terms), list(map(renamed, self.later))
        return msgspec.structs.replace(self, model=model, terms=terms, later=later)

    def is_makers_price_of(self, model: str) -> bool:
        """In LiteLLM's sheet, a name with no prefix is the maker's."""
        return self.first_party or model == self.listed_as == self.model

    def leave_out(self, what: str) -> None:
        if what not in self.left_out:
            self.left_out.append(what)

    def set_prices(self, source: str, prices: list[Listed], max_output_tokens: Any = None) -> None:
        """Of two prices for one unit under the same conditions, the later stands."""
        fields: dict[str, Any] = {"model": self.model, "currency": "USD", "note": source}
        if type(max_output_tokens) is int and 0 < max_output_tokens <= wire.MAX_COUNT:
            fields["maxOutputTokens"] = max_output_tokens
        lines, has_price = {}, False
        for listed in prices:
            if (line := self._line(listed)) is None:
                continue
            has_price = True
            if listed.unit in SHORT_FIELDS and listed.above is None and not listed.when:
                fields[wire.camel(SHORT_FIELDS[listed.unit])] = line["price"]
            else:
                lines[listed.unit, listed.above, str(listed.when or "")] = line
        if not has_price:
            self.left_out.insert(0, "no price that a rate can express")
            return
        try:
            self.terms = wire.convert(fields | {"lines": list(lines.values())}, RateTerms)
        except Invalid as refusal:
            self.left_out.insert(0, refusal.detail)
            self.fault = self.fault or refusal.detail

    def _line(self, listed: Listed) -> dict[str, Any] | None:
        unit, subject = listed.unit, f"the price of {listed.unit.label.lower()}"
        is_number = type(listed.price) in (int, Decimal)
        if not is_number or not 0 <= listed.price < MAX_PRICE:
            self.leave_out(f"{subject}, which is not a usable number")
            self.fault = self.fault or f"{subject} is not a usable number"
            return None
        per = unit.per if unit.per == MILLION else listed.per
        exact = Decimal(listed.price) * MILLION * per / listed.per
        if per == 1 and exact != exact.to_integral_value():  # Six decimals are too few for one.
            per, exact = MILLION, exact * MILLION
        micros = int(exact.to_integral_value(ROUND_HALF_UP))
        price = to_decimal_string(micros)
        if micros != exact:
            self.leave_out(f"{subject} is rounded to {price} {per_text(per)}")
        conditions = {"above": listed.above, "when": listed.when}
        return {"unit": unit.name, "price": price, "per": per} | conditions


class Sheet(msgspec.Struct):
    name: str  # A public sheet's own, or else the file's.
    offers: list[Offer]
    is_public: bool  # A public sheet is picked from. The user's own is taken whole.
    remarks: list[str] = []
