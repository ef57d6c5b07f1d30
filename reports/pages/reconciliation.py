from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest, HttpResponse

from costledger import clock
from costledger.http.demands import heavy, takes_files
from costledger.spreadsheets.reader import read_limited
from guilds.access import Principal
from guilds.pages.tables import TableForm
from guilds.pages.views import guild_page, show
from reports.columns import Column
from reports.reconciliation import accounts
from reports.reconciliation.reconcile import MAX_BILL_BYTES, reconcile
from reports.reconciliation.shapes import Reconciliation, Row
from reports.reconciliation.wording import Money, Usage, causes_in, largest_first, usage_totals

LISTED_ROWS = 500


class BillForm(TableForm):
    bill = forms.FileField(help_text="JSON, CSV or .xlsx, up to 20 MiB.")
    second = forms.FileField(
        label="Second file", required=False, help_text="Usage and costs together explain the most."
    )
    provider = forms.CharField(required=False, max_length=64)

    def __init__(self, request: HttpRequest, providers: list[str]) -> None:
        super().__init__(request)
        choices = [("", "Tell from the bill"), *((name, name) for name in providers)]
        self.fields["provider"].widget = forms.Select(choices=choices)


@dataclass(frozen=True)
class Difference:
    row: Row
    usage: list[Usage]
    billed: str
    recorded: str
    causes: list[tuple[str, str]]

    @property
    def its_day(self) -> str:
        """As the Attempts page's query."""
        day = self.row.day
        return urlencode({"range": "custom", "start": day, "end": day + clock.DAY})


def _differences(rows: list[Row]) -> list[Difference]:
    gaps = [row.gap for row in rows if row.gap]
    column = Column(each for gap in gaps for each in (gap.billed_micros, gap.recorded_micros))
    return [
        Difference(
            row,
            [Usage.of(line) for line in row.differing_tokens],
            column.write(row.gap.billed_micros) if row.gap else "",
            column.write(row.gap.recorded_micros) if row.gap else "",
            causes_in(column, row.gap) if row.gap else [],
        )
        for row in rows
    ]


def _shown(result: Reconciliation) -> dict[str, Any]:
    differing = largest_first(result)
    return {
        "result": result,
        "totals": [Money.of(gap) for gap in result.gaps],
        "usage": usage_totals(result),
        "differing": _differences(differing[:LISTED_ROWS]),
        "differences": len(differing),
    }


@heavy("POST")
@takes_files(2 * MAX_BILL_BYTES)
@guild_page("reconcile", posting_changes=False)
def reconciliation(request: HttpRequest, principal: Principal) -> HttpResponse:
    providers = accounts.providers_of(accounts.sources_in_use(principal.guild.id))
    form, shown = BillForm(request, providers), {}
    if form.is_valid():
        with form.showing_refusals():
            given = form.cleaned_data
            uploads = [file for file in (given["bill"], given["second"]) if file]
            files = [(file.name, read_limited(file, MAX_BILL_BYTES)) for file in uploads]
            shown = _shown(reconcile(principal.guild, files, given["provider"]))
    return show(request, "reports/reconcile", form=form, **shown)
