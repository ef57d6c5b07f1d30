from collections.abc import Sequence

from django import template

from guilds.models import Guild
from guilds.pages.navigation import Tab
from reports.columns import Column
from reports.pages.optional import hidden_pages

register = template.Library()


@register.filter
def in_column(micros: int | None, column: Column) -> str:
    return column.write(micros)


@register.filter
def duration(milliseconds: int | None) -> str:
    if milliseconds is None:
        return ""
    if milliseconds < 1000:
        return f"{milliseconds} ms"
    seconds = milliseconds / 1000
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


@register.simple_tag
def tabs_in_use(tabs: Sequence[Tab], guild: Guild, current: str) -> list[Tab]:
    hidden = hidden_pages(guild.id) - {current} if not guild.is_house else set()
    return [tab for tab in tabs if tab.url_name not in hidden]
