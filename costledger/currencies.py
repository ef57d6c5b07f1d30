from costledger.errors import Invalid

_COMMON = ("USD", "EUR", "GBP", "JPY", "CNY")


def check_currency(code: str) -> None:
    """A cost in a mistyped currency would be added to no total, and count toward no budget."""
    if code in _COMMON:
        return
    from babel.numbers import is_currency  # Its tables take megabytes, so most servers do without.

    if not is_currency(code):
        meant = next((each for each in _COMMON if sorted(each) == sorted(code)), None)
        hint = (
            f"Did you mean {meant}?" if meant else "Give one such as USD, or XXX for your own unit."
        )
        raise Invalid(f"{code[:20]} is not a currency code. {hint}", "unknown_currency")
