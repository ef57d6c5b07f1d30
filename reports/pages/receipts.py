import msgspec
from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from attempts.hosting.settings import ReceiptTerms, change_terms, receipt_terms
from costledger import wire
from guilds.access import Principal
from guilds.pages.forms import Form
from guilds.pages.views import done, guild_page, show
from reports.receipts import documents, public_keys
from reports.receipts.models import StoredReceipt
from reports.receipts.sealing import receipt_in
from reports.usage.selection import OptionalLabel


class TermsForm(Form):
    take_rate = forms.DecimalField(
        min_value=0, max_value=1, decimal_places=6, help_text="0.25 is 25%."
    )
    min_audits = forms.IntegerField(label="Audits needed to bill a task", min_value=1)
    reasoning_tokens = forms.IntegerField(label="Assumed reasoning tokens", min_value=0)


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
    key = wire.convert(request.GET.get("key", ""), OptionalLabel, "key")
    stored = StoredReceipt.objects.of(guild_id)
    series = stored.filter(key=key).defer("chunks").order_by("-day")
    page = Paginator(series, 31).get_page(request.GET.get("page"))
    return show(
        request,
        "hosting/receipts",
        form=form,
        terms=terms,
        key=key,
        keys=stored.exclude(key="").values_list("key", flat=True).distinct().order_by("key"),
        page=page,
        receipts=[receipt_in(each) for each in page],
        public_key=documents.public_key(),
        earlier_keys=public_keys.earlier_keys(),
    )
