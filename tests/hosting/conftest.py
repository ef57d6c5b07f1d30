import pytest

from attempts.hosting.verification import verify_requests
from attempts.ledger import verification
from tests.support.cast import call, new_id, set_rate


@pytest.fixture
def router(bot, admin):
    """A client key in a guild with the reference prices."""
    set_rate(model="teacher", perMillion="1", outputPerMillion="3")
    for model in ("student", "fallback"):
        set_rate(model=model, perMillion="0.06", outputPerMillion="0.24")
    admin.put("/cost/settings", teacherModel="teacher", fallbackModel="fallback", currency="usd")
    yield bot
    assert verification.verify("tea") == verify_requests("tea") == []


def by(role, tokens=1000, output=100, **fields):
    """At the usual size, a student's call costs 84, a teacher's 1,300, and the formula is 2,200."""
    model = "student" if role in ("student", "shadow") else "teacher"
    usage = tokens and {"inputTokens": tokens, "outputTokens": output}
    return call(model=model, role=role, usage=usage) | fields


def serve(api, served_by, *calls, **fields):
    same = {"correlationId": new_id()}
    for each in calls:
        api.record(each | same)
    return api.settle(same, served_by, **fields)
