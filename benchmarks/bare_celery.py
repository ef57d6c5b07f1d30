"""Celery with nothing of costledger, on the same pool and transport."""

from celery import Celery

app = Celery(fixups=[])
app.conf.update(worker_pool="threads", worker_concurrency=16, task_ignore_result=True)
app.conf.broker_transport_options = {"ack_emulation": False}


@app.task(name="empty")
def empty():
    pass
