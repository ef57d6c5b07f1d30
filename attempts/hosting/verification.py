from collections.abc import Iterator

from attempts.hosting.models import RequestHour, SettledRequest
from attempts.hosting.requests import Request
from attempts.hosting.settling import Hour, hourly_totals
from costledger import clock
from costledger.db.transactions import snapshot


def verify_requests(guild_id: str) -> list[str]:
    """The hours of the last 90 days whose totals differ from their requests."""
    start = clock.window_start()

    def requests() -> Iterator[Request]:
        settled = SettledRequest.objects.of(guild_id).filter(day__gte=start)
        for day in list(settled.values_list("day", flat=True).distinct()):
            rows = settled.filter(day=day).values_list(*Request.__struct_fields__)
            yield from (Request(*row) for row in rows.iterator())

    with snapshot():
        kept = RequestHour.objects.of(guild_id).filter(hour__gte=clock.midnight(start))
        hours = (Hour(*row) for row in kept.values_list(*Hour.__struct_fields__))
        stored = {(hour.hour, hour.currency): hour for hour in hours}
        wanted = {(hour.hour, hour.currency): hour for hour in hourly_totals(requests())}
    return [
        f"{clock.format_time(key[0])}: the hour's totals differ from its requests"
        for key in sorted(stored.keys() | wanted.keys())
        if stored.get(key) != wanted.get(key)
    ]
