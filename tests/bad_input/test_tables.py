"""Tables as Excel saves them, through everything that reads one."""

import io
import zipfile
from datetime import date, datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from openpyxl import Workbook

from attempts.intake.legacy import read_legacy
from attempts.offline.sources import text
from costledger.errors import Invalid, TooLarge
from costledger.spreadsheets import grids
from costledger.spreadsheets.answers import Ambiguous, Answers, answering
from pricing.models import Rate
from pricing.sheets.importing import read_sheet
from reports.reconciliation.reconcile import read_bills
from tests.support.cast import browser_of, command, make_user

RATES = ["model", "currency", "perMillion", "effectiveAt", "note"]


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def saved_as(kind, rows):
    """Text is as a German Excel writes it, with its dates left as serials."""
    if kind == "xlsx":
        return workbook(Notes=[["Read me"]], Table=[["A title"], [], *rows])

    def cell(value):
        if isinstance(value, date):
            return str((value - date(1899, 12, 30)).days)
        return str(value).replace(".", ",") if isinstance(value, float) else str(value or "")

    return "".join(";".join(map(cell, row)) + "\r\n" for row in rows).encode(kind)


every_kind = pytest.mark.parametrize("kind", ["cp1252", "utf-16", "utf-8-sig", "xlsx"])


def terms(data):
    return [offer.terms for offer in read_sheet(data, "prices").offers]


@every_kind
def test_rates(kind):
    rows = [
        RATES,
        ["büro", "EUR", 0.138888889, date(2026, 1, 31), "5 € für Müller"],
        ["total", "EUR", 1.125, None, None],
        ["Total", None, 1.263888889, None, None],
    ]
    sheet = read_sheet(saved_as(kind, rows), "prices")
    first, second = (offer.terms for offer in sheet.offers)
    assert (first.model, first.per_million, first.note) == ("büro", "0.138889", "5 € für Müller")
    assert first.effective_at == "2026-01-31T00:00:00.000Z"
    assert (second.model, second.per_million) == ("total", "1.125")
    assert [remark.split(":")[0] for remark in sheet.remarks] == [
        *("Left out as a total", "Rounded to six decimals")
    ]


@every_kind
def test_bills(kind):
    rows = [
        ["day", "model", "amount", "currency"],
        [date(2026, 1, 31), "büro", 0.138888889, "EUR"],
        ["Summe", None, 0.138888889, "EUR"],
    ]
    [(key, cell)] = read_bills([("bill", saved_as(kind, rows))]).cells.items()
    assert (key, cell.amounts[""]) == ((date(2026, 1, 31), "büro"), 138_888_889_000)


@every_kind
def test_legacy_totals(guild, kind):
    rows = [
        ["guild_id", "day", "calls", "input_tokens", "Bemerkung"],
        ["tea", date(2026, 1, 31), 4, 9000, "geprüft"],
        ["Grand Total", None, 4, 9000],
    ]
    [day] = read_legacy(saved_as(kind, rows))
    assert (day.day, day.calls, day.input_tokens) == (date(2026, 1, 31), 4, 9000)


@every_kind
def test_labelled_text(tmp_path, kind):
    rows = [["id", "text", "toxic"], [7, "Grüße für 5 €", 1]]
    (path := tmp_path / "cases").write_bytes(saved_as(kind, rows))
    [case] = text.read(path, "id", "text", ["toxic"], 1, 0)
    assert (case.id, case.label, case.text) == ("text:7", True, "Grüße für 5 €")


def test_json_in_utf_16():
    assert terms('{"m": {"input_cost_per_token": 1e-6}}'.encode("utf-16"))[0].per_million == "1"


@pytest.mark.parametrize(
    "data",
    [
        b"model;currency;perMillion;effectiveAt\nm;USD;1;46053,395833333\n",
        workbook(A=[RATES, ["m", "USD", 1, datetime.fromisoformat("2026-01-31T09:30")]]),
        workbook(A=[RATES, ["m", "USD", 1, 46053.395833333]]),
    ],
)
def test_a_time_of_day(data):
    assert terms(data)[0].effective_at == "2026-01-31T09:30:00.000Z"


def test_a_computed_price_for_one_unit_keeps_its_digits():
    [rate] = terms(b"model,currency,unit,price\nm,USD,audioSeconds,0.0000138888889\n")
    assert (rate.lines[0].price, rate.lines[0].per) == ("13.888889", 1_000_000)


def test_a_workbooks_numbers_say_nothing_of_its_text():
    data = workbook(A=[RATES, ["a", "USD", 0.5], ["b", "USD", "1,250"]])
    with pytest.raises(Ambiguous, match="line 3: perMillion '1,250' is ambiguous"):
        terms(data)
    with answering(Answers(decimal_mark="comma")):
        assert [each.per_million for each in terms(data)] == ["0.5", "1.25"]


def test_a_workbook_past_the_limits_is_refused():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * (grids.MAX_UNPACKED_BYTES + 1))
    with pytest.raises(TooLarge, match="once unpacked"):
        terms(file.getvalue())
    far_right = workbook(A=[{"XFD": 1}] * 200)
    with pytest.raises(Invalid, match="more than 2,000,000 cells"):
        terms(far_right)


def test_commands_name_the_option_and_take_it(guild, tmp_path):
    rows = [RATES, ["m", "USD", "1,250", "03/04/2026"]]
    (path := tmp_path / "prices.xlsx").write_bytes(workbook(Old=[RATES], New=rows))
    options = []
    for option, choices, answer in [
        ("--sheet", "Old or New", "New"),
        ("--date-order", "day-first or month-first", "month-first"),
        ("--decimal-mark", "point or comma", "point"),
    ]:
        with pytest.raises(Invalid, match=f"Or give {option}: {choices}"):
            command("import_rates", "tea", path, *options)
        options += [option, answer]
    command("import_rates", "tea", path, *options)
    rate = Rate.objects.of("tea").get()
    assert (rate.written.per_million, rate.effective_at.date()) == ("1250", date(2026, 3, 4))

    (path := tmp_path / "days").write_text("guild_id,day,calls,input_tokens\ntea,03/04/2026,1,2")
    assert command("import_legacy", path, "--date-order", "day-first").startswith("days: 1")


BILL = b"day;model;amount;currency\n03/04/2026;m;1,250;USD\n"


def test_the_api_names_the_parameter_and_takes_it(admin):
    refused = admin.send("POST", "/reconcile?dateOrder=day-first", BILL).json()
    assert refused["error"] == "ambiguous_file"
    assert refused["detail"].endswith("Or give decimalMark: point or comma.")
    answered = admin.send("POST", "/reconcile?dateOrder=day-first&decimalMark=comma", BILL)
    assert answered.status_code == 200


def test_an_answer_about_one_file_is_not_used_for_another(guild):
    browser = browser_of(make_user("mo", "moderator"))

    def send(content=None, **fields):
        files = {"bill": SimpleUploadedFile("bill.csv", content)} if content else {}
        return browser.post("/g/tea/reconcile", fields | files)

    first = send(BILL)
    assert "Which day is 03/04/2026?" in first.text
    answers = {
        "asked_about": first.context["form"]["asked_about"].value(),
        "date_order": "day-first",
    }
    assert "What is the decimal mark" in send(**answers).text
    assert send(**answers, decimal_mark="comma").context["result"]
    assert "Which day is 05/04/2026?" in send(BILL.replace(b"03", b"05"), **answers).text
    assert "no longer kept" in send(**answers).text
