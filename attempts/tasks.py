"""Celery's way in. Each task finds its work in the database, so any of them can run twice."""

import logging

from attempts import retention
from attempts.alerts import delivery
from attempts.evaluations import store, worker
from costledger.celery import app
from guilds import directory

logger = logging.getLogger(__name__)


@app.task
def run_evaluations() -> None:
    try:
        worker.run_due_evaluations()
    except store.StoreUnavailable:
        logger.warning("The store of queued work did not answer. Its leases will run out.")


@app.task
def deliver_alerts() -> None:
    delivery.deliver_due_events()


@app.task
def purge() -> None:
    store.sweep()
    directory.purge_deleted_guilds()


@app.task
def clean_up() -> None:
    retention.clean_up()
