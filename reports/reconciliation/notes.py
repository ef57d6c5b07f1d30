"""What a reader should know of how far the comparison goes."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

from costledger import clock
from pricing.money import readable, round_to_micros
from reports.reconciliation.bills import Bill
from reports.reconciliation.shapes import Row


def notes_on(bill: Bill, days: list[date], tracked_from: date, rows: list[Row]) -> Iterator[str]:
    if bill.is_one_page_of_several:
        yield "The export is one page of several (has_more is true). Later days are not in it."
    left_out: dict[str, list[date]] = defaultdict(list)
    for day in sorted(bill.days.difference(days)):
        is_outside = not clock.window_start() <= day <= clock.today()
        left_out["outside the 90-day window" if is_outside else "before tracking began"].append(day)
    for reason, its_days in left_out.items():
        span = " to ".join(map(str, sorted({its_days[0], its_days[-1]})))
        yield f"Not compared, being {reason}: {span}."
    if tracked_from in days and tracked_from > clock.window_start():
        yield f"Tracking began on {tracked_from}, so calls made earlier that day are not recorded."
    if clock.today() in days:
        yield "Today is not over, and the bill may lag behind the ledger."
    if not any(row.attempts for row in rows):
        yield "The ledger has no attempts on these days for this account and provider."
    if doubtful := sum(row.unknown_usage + row.pending for row in rows):
        yield (
            f"Attempts that are pending or lack a count: {doubtful:,}. The bill may include usage "
            "of theirs that the ledger does not know."
        )
    for (what, currency), amount in sorted(bill.left_out.items()):
        if micros := round_to_micros(amount):
            yield f"Not compared, being for {what}: {readable(micros)} {currency}."
    if bill.token_kinds and not all(map(bill.counts, days)):
        span = f"{min(bill.count_days)} to {max(bill.count_days)}"
        yield f"The counts cover only {span}. On other days, only amounts are compared."
    if bill.token_kinds and any(cell.is_uncounted for cell in bill.cells.values()):
        yield "Some charges do not say how much was used. For their models, only amounts are compared."
    if bill.has_amounts and not all(bill.charges(day) for day in days):
        span = f"{min(bill.amount_days)} to {max(bill.amount_days)}"
        yield f"The amounts cover only {span}. On other days, only tokens are compared."
    if not bill.has_amounts:
        yield "The bill has no amounts, so only tokens are compared. Add the cost export for money."
    elif not bill.token_kinds:
        advice = "" if bill.describes_models else " Add the usage export."
        yield f"The bill has no tokens, so a price cannot be told from traffic.{advice}"
