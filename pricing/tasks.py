from django.conf import settings

from costledger.celery import app, one_at_a_time
from pricing.catalogue import sources, updating


@app.task
@one_at_a_time
def update_prices() -> None:
    if settings.PRICE_URL:
        updating.update(sources.from_url(settings.PRICE_URL), "the scheduler")
