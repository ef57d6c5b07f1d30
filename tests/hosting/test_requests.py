from datetime import timedelta

import pytest
import time_machine

from costledger import clock
from tests.hosting.conftest import by, serve
from tests.support.cast import Api, new_id, set_rate


@pytest.mark.parametrize(
    ("served_by", "calls", "student", "teacher", "baseline", "partial"),
    [
        ("student", [by("student")], 84, 0, 2200, False),
        ("student", [by("student"), by("audit")], 84, 1300, 1300, False),
        ("student", [by("student"), by("arbitration")], 84, 1300, 2200, False),
        ("teacher", [by("student"), by("escalation", 2000)], 84, 2300, 2300, False),
        (
            "teacher",
            [by("teacher", 50, 0, outcome="failure"), by("teacher", retry=1)],
            0,
            1350,
            1300,
            False,
        ),
        ("teacher", [by("teacher", None, outcome="failure"), by("pinned")], 0, 1300, 1300, True),
        ("student", [by("student", model="unpriced")], 0, 0, 2200, True),
        ("student", [by("student", None)], 0, 0, None, True),
    ],
)
def test_what_a_settled_request_holds(
    router, served_by, calls, student, teacher, baseline, partial
):
    request = serve(router, served_by, *calls)
    assert (request["studentMicros"], request["teacherMicros"]) == (str(student), str(teacher))
    assert (request["baselineMicros"], request["partial"]) == (baseline and str(baseline), partial)
    assert request["savingsMicros"] == (baseline and str(baseline - student - teacher))
    assert {each["id"] for each in request["calls"]} == {each["id"] for each in calls}


def test_a_settled_request_never_changes_and_a_late_audit_is_unsettled(router, admin):
    request = serve(router, "student", by("student"), task="spam")
    router.record(by("audit", correlationId=request["correlationId"]))
    set_rate(model="teacher", perMillion="9", outputPerMillion="9")
    assert router.settle(request, "student", task="spam") == request
    assert router.settle(request, "teacher", task="spam")["refused"] == "request_conflict"
    report = admin.get("/cost")
    assert (report["requests"], report["teacherMicros"], report["perToken"]["totalMicros"]) == (
        1,
        "1300",
        "1384",
    )
    assert any("in no settled request" in warning for warning in report["warnings"])


def test_settling_waits_for_attempts_until_their_deadline(router, admin):
    [answer] = router.record(by("student"))
    audit = router.dispatched(model="teacher", role="audit", correlationId=answer["correlationId"])
    assert router.settle(answer, "student")["refused"] == "attempts_pending"
    with time_machine.travel(clock.now() + timedelta(minutes=11)):
        assert router.settle(answer, "student")["partial"] is True
        router.finalize(audit, 500)
        assert admin.get("/cost")["perToken"]["totalMicros"] == "584"


def test_a_key_settles_only_requests_in_which_it_has_a_call(router):
    [answer] = router.record(by("student"))
    assert (
        Api.with_new_key("tea", "client").settle(answer, "student")["refused"]
        == "attempt_not_found"
    )
    unknown = {"correlationId": new_id()}
    assert router.settle(unknown, "student")["id"] == unknown["correlationId"]
    assert router.settle(answer, "student", auditProbability=0.5)["refused"] == "invalid_request"
