from costledger.celery import app, one_at_a_time
from reports.receipts import sealing


@app.task
@one_at_a_time
def seal_receipts() -> None:
    sealing.seal_on_schedule()
