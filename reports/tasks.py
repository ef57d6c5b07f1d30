from costledger.celery import app
from reports.receipts import sealing


@app.task
def seal_receipts() -> None:
    sealing.seal_on_schedule()
