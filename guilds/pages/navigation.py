"""The tabs above a guild's pages."""

from typing import Any, NamedTuple

from guilds import access
from guilds.access import Principal

SWITCHER_GUILDS = 12


class Tab(NamedTuple):
    url_name: str
    label: str
    in_house: bool = False
    takes_filters: bool = False


TABS = (
    Tab("usage", "Cost & Usage", takes_filters=True),
    Tab("attempts", "Attempts", takes_filters=True),
    Tab("rates", "Rates", in_house=True),
    Tab("limits", "Limits", in_house=True),
    Tab("reconcile", "Reconcile", in_house=True),
    Tab("hosting", "Self-hosting"),
    Tab("receipts", "Receipts"),
)
SETTINGS_TABS = (
    Tab("setup", "Setup"),
    Tab("keys", "Keys", in_house=True),
    Tab("credentials", "Credentials", in_house=True),
    Tab("members", "Members"),
    Tab("scans", "Scans"),
    Tab("audit", "Audit log", in_house=True),
    Tab("delete-guild", "Delete"),
)


def navigation(request: Any) -> dict[str, Any]:
    """A template context processor."""
    principal: Principal | None = getattr(request, "principal", None)
    if principal is None:
        return {}

    def shown(tabs: tuple[Tab, ...]) -> list[Tab]:
        return [tab for tab in tabs if tab.in_house or not principal.guild.is_house]

    return {
        "principal": principal,
        "guild": principal.guild,
        "tabs": shown(TABS),
        "settings_tabs": shown(SETTINGS_TABS),
        "in_settings": any(tab.url_name == request.tab for tab in SETTINGS_TABS),
        "other_guilds": access.guilds_of(request.user)[:SWITCHER_GUILDS],
    }
