from decimal import Decimal
from typing import NamedTuple

import msgspec
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize

from attempts.hosting.settings import ReceiptTerms, change_terms, receipt_terms
from guilds.access import Principal
from guilds.pages.forms import Form
from guilds.pages.numbers import CountField, NumberField
from guilds.pages.views import done, guild_page, show
from reports.columns import Column
from reports.receipts import documents, evidence, public_keys
from reports.receipts.documents import Receipt
from reports.receipts.models import StoredReceipt
from reports.receipts.sealing import receipt_in


class TermsForm(Form):
    take_rate = NumberField(min_value=0, max_value=1, decimal_places=6, help_text="0.25 is 25%.")
    min_audits = CountField(label="Audits needed to bill a task", min_value=1)
    reasoning_tokens = CountField(label="Assumed reasoning tokens", min_value=0)


class Listed(NamedTuple):
    receipt: Receipt
    terms: str
    billable: str
    bound: str
    fee: str
    has_leaves: bool


def _in_words(terms: ReceiptTerms) -> str:
    percent = (Decimal(terms.take_rate) * 100).normalize()
    audits = f"{terms.min_audits:,} audit{pluralize(terms.min_audits)}"
    return (
        f"a fee of {percent:f}% of the bound, {audits} to bill a task, "
        f"{terms.reasoning_tokens:,} reasoning tokens assumed"
    )


def _listed(sealed: list[Receipt]) -> list[Listed]:
    totals = [receipt.totals for receipt in sealed]
    savings = Column(
        m for each in totals for m in (each.billable_savings_micros, each.bound_micros)
    )
    fees = Column(each.fee_micros for each in totals)
    return [
        Listed(
            receipt,
            _in_words(receipt.terms),
            savings.write(receipt.totals.billable_savings_micros),
            savings.write(receipt.totals.bound_micros),
            fees.write(receipt.totals.fee_micros),
            evidence.has_leaves(receipt.day),
        )
        for receipt in sealed
    ]


@guild_page("receipts")
def receipts(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id, terms = principal.guild.id, receipt_terms(principal.guild.id)
    form = (
        TermsForm(request, initial=msgspec.structs.asdict(terms)) if principal.is_operator else None
    )
    if form and form.is_valid():
        with form.showing_refusals():
            change_terms(principal, form.changes(ReceiptTerms))
            return done(request, "The terms are saved. Sealed receipts keep theirs.")
    stored = StoredReceipt.objects.of(guild_id)
    keys = list(stored.exclude(key="").values_list("key", flat=True).distinct().order_by("key"))
    wanted = request.GET.get("key", "")
    key = wanted if wanted in keys else ""
    series = stored.filter(key=key).defer("chunks").order_by("-day")
    page = Paginator(series, 31).get_page(request.GET.get("page"))
    return show(
        request,
        "hosting/receipts",
        form=form,
        coming_terms=_in_words(terms),
        key=key,
        keys=keys,
        lacks_series=key != wanted,
        page=page,
        receipts=_listed([receipt_in(each) for each in page]),
        public_key=documents.public_key(),
        earlier_keys=public_keys.earlier_keys(),
    )
