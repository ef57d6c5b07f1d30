from django import forms
from django.http import HttpRequest, HttpResponse

from costledger.http.demands import heavy, takes_files
from costledger.spreadsheets.reader import read_limited
from guilds.access import Principal
from guilds.pages.forms import Form
from guilds.pages.views import guild_page, show
from reports.reconciliation.reconcile import MAX_BILL_BYTES, read_bills, reconcile

LISTED_ROWS = 500


class BillForm(Form):
    bill = forms.FileField(help_text="JSON or CSV, up to 20 MiB.")
    second = forms.FileField(
        label="Second file", required=False, help_text="Usage and costs together explain the most."
    )
    provider = forms.RegexField(
        r"^[^\x00-\x1f]{1,64}$",
        required=False,
        help_text="Empty takes those whose models the bill lists.",
    )


@heavy("POST")
@takes_files(2 * MAX_BILL_BYTES)
@guild_page("reconcile", posting_changes=False)
def reconciliation(request: HttpRequest, principal: Principal) -> HttpResponse:
    form, result = BillForm(request), None
    if form.is_valid():
        with form.showing_refusals():
            given = form.cleaned_data
            uploads = [file for file in (given["bill"], given["second"]) if file]
            bill = read_bills([(file.name, read_limited(file, MAX_BILL_BYTES)) for file in uploads])
            result = reconcile(principal.guild, bill, given["provider"] or None)
    differing = [row for row in result.rows if not row.agrees] if result else []
    differing.sort(key=lambda row: -abs(int(row.gap.gap_micros)) if row.gap else 0)
    return show(
        request,
        "reports/reconcile",
        form=form,
        result=result,
        differing=differing[:LISTED_ROWS],
        differences=len(differing),
    )
