"""Celery with nothing of costledger, on the same pool."""

from celery import Celery

app = Celery(fixups=[])
app.conf.update(worker_pool="threads", worker_concurrency=16, task_ignore_result=True)


@app.task(name="empty")
def empty():
    pass
