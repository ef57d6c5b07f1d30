"""Submitting evaluations, and reading their results."""

import hmac
import logging
import uuid
from datetime import timedelta
from itertools import islice
from typing import Any, Literal
from uuid import UUID

import msgspec
from django.conf import settings
from django.core.cache import cache
from django.db import IntegrityError

from attempts.evaluations import store
from attempts.evaluations.comparisons import ComparisonResult, EvaluationRequest, Progress
from attempts.evaluations.models import Evaluation
from attempts.evaluations.scans import get_scan
from attempts.ledger.models import Attempt
from attempts.ledger.queries import read_attempts
from attempts.ledger.shapes import AttemptJson
from attempts.protocols.jev import JEV
from costledger import clock, keyring
from costledger.errors import Conflict, Forbidden, LimitReached, NotFound
from costledger.runtime.outages import outage_errors, redis_breaker
from costledger.wire import Body
from guilds.access import Principal
from guilds.providers import choose_credential

logger = logging.getLogger(__name__)

MAX_WAITING_PER_GUILD = 10_000
FORGET_BATCH_EVALUATIONS = 500
PAYLOAD_LIFETIME = timedelta(hours=24)
WAKE_FLAG = "evaluations:wake"
Status = Evaluation.Status


class EvaluationResult(Body):
    id: UUID
    status: Literal["queued", "running", "done", "failed", "expired"]
    error: str | None
    comparisons: list[ComparisonResult]
    attempts: list[AttemptJson]


def _digests(request: EvaluationRequest) -> list[str]:
    """By the current key, and then by the old ones, since a resend may straddle a rotation.

    HMACs, so that someone who reads the database cannot test guesses at the text.
    """
    content = msgspec.json.encode(request, order="sorted")
    keys = (keyring.derive(key, "evaluation digests") for key in keyring.with_old_keys("signing"))
    return [hmac.new(key, content, "sha256").hexdigest() for key in keys]


def submit(principal: Principal, key_digest: str, request: EvaluationRequest) -> Evaluation:
    """The same id again gives the same evaluation, and queues nothing more."""
    guild_id = principal.guild.id
    digests = _digests(request)
    same_id = Evaluation.objects.of(guild_id).filter(uuid=request.id)
    evaluation = same_id.first()
    if evaluation is None:
        try:
            evaluation = _enqueue(principal, key_digest, request, digests[0])
        except IntegrityError:
            evaluation = same_id.get()
    if evaluation.payload_digest not in digests or evaluation.key != principal.key_name:
        raise Conflict("evaluation_conflict", "This id was already used for another evaluation.")
    return evaluation


def _enqueue(
    principal: Principal, key_digest: str, request: EvaluationRequest, digest: str
) -> Evaluation:
    guild_id = principal.guild.id
    if not principal.guild.active:
        raise Forbidden("This guild is inactive, and can start no calls.", "guild_inactive")
    if request.scan_id:
        get_scan(guild_id, request.scan_id)
    priority = Evaluation.Priority.SCAN if request.scan_id else Evaluation.Priority.LIVE
    # Counted apart, so that a scan cannot crowd out live moderation.
    waiting = Evaluation.objects.of(guild_id).filter(status=Status.QUEUED, priority=priority)
    if waiting.count() >= MAX_WAITING_PER_GUILD:
        detail = f"This guild already has {MAX_WAITING_PER_GUILD:,} evaluations waiting."
        raise LimitReached("queue_full", detail, retry_after_seconds=10)
    credential = choose_credential(
        guild_id, JEV.name, request.provider, shared=principal.is_service
    )
    provider = credential.provider.name
    payload = msgspec.json.encode(msgspec.structs.replace(request, provider=provider))
    evaluation = Evaluation(
        guild_id=guild_id,
        uuid=request.id,
        seed=uuid.uuid4(),
        key=principal.key_name,
        key_digest=key_digest,
        provider=provider,
        scan_id=request.scan_id,
        priority=priority,
        payload_digest=digest,
        payload_bytes=len(payload),
        due_at=clock.now(),
    )
    store.put({evaluation.payload_name: payload}, PAYLOAD_LIFETIME.total_seconds())
    try:
        evaluation.save()
    except IntegrityError:
        store.delete([evaluation.payload_name])
        raise
    wake_a_worker()
    return evaluation


def wake_a_worker() -> None:
    """Sends no second message while one is waiting: a woken worker finds all that is due."""
    # Imported here, so that a web process which queues nothing does not load Celery.
    from kombu.exceptions import OperationalError as BrokerError

    from costledger.celery import app

    try:
        if cache.add(WAKE_FLAG, True, timeout=2):
            with redis_breaker.guard():
                app.send_task("attempts.tasks.run_evaluations", retry=False)
    except outage_errors(BrokerError, OSError):
        logger.warning("The broker did not answer. The scheduler will find the queued work.")


def get_evaluation(principal: Principal, evaluation_id: UUID) -> Evaluation:
    found = Evaluation.objects.of(principal.guild.id).filter(uuid=evaluation_id).first()
    if found is None or not (principal.may_manage or found.key == principal.key_name):
        raise NotFound("This key has no such evaluation.", "evaluation_not_found")
    return found


def result_of(evaluation: Evaluation) -> EvaluationResult:
    lifetime = timedelta(seconds=settings.ANSWER_LIFETIME_SECONDS)
    is_old = evaluation.finished_at and evaluation.finished_at + lifetime <= clock.now()
    saved = None if is_old else store.get([evaluation.answers_name]).get(evaluation.answers_name)
    status: Any = evaluation.status
    if saved is None and status == Status.DONE:
        status = Status.EXPIRED
    attempts = Attempt.objects.of(evaluation.guild_id).filter(
        correlation_id=evaluation.uuid, key=evaluation.key
    )
    return EvaluationResult(
        evaluation.uuid,
        status,
        evaluation.error or None,
        msgspec.json.decode(saved, type=Progress).results if saved else [],
        AttemptJson.of_each(read_attempts(attempts.order_by("pk"))),
    )


def forget_guild(guild_id: str, **_: Any) -> None:
    recent = clock.now() - PAYLOAD_LIFETIME - timedelta(seconds=settings.ANSWER_LIFETIME_SECONDS)
    evaluations = Evaluation.objects.of(guild_id).filter(created_at__gte=recent).iterator()
    while batch := list(islice(evaluations, FORGET_BATCH_EVALUATIONS)):
        store.delete([name for evaluation in batch for name in evaluation.stored_names])
