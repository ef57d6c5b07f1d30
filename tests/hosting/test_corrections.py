from datetime import timedelta

import pytest
import time_machine

from costledger import clock
from costledger.errors import Conflict, Invalid
from guilds.directory import create_guild
from guilds.models import AuditRecord
from tests.hosting.conftest import by, serve
from tests.support.cast import Api, command

START = clock.midnight(clock.today() - 2 * clock.DAY)


def at(hours):
    return clock.format_time(START + timedelta(hours=hours))


def record(admin, kind="student_endpoint", **fields):
    body = {"kind": kind, "start": at(0), "end": at(2), "perHour": "15.50"} | fields
    return admin.ok("POST", "/cost/intervals", body)["items"][0]


def switch(admin, state, hour):
    return admin.ok("POST", "/cost/endpoint", {"state": state, "at": at(hour), "perHour": "1"})


def spans(admin):
    return sorted((each["start"], each["end"]) for each in admin.get("/cost/intervals")["items"])


def test_a_corrected_price_reaches_the_report_and_no_sealed_receipt(router, admin):
    with time_machine.travel(START + timedelta(hours=1)):
        serve(router, "student", by("student"))
    interval = record(admin)
    command("receipt", "seal")
    receipts, wrong = admin.get("/receipts"), admin.get("/cost")
    for _ in range(2):
        [fixed] = admin.put(f"/cost/intervals/{interval['id']}", perHour="1.55")["items"]
    right = admin.get("/cost")
    assert fixed == interval | {"perHour": "1.55"}
    assert (wrong["endpointMicros"], right["endpointMicros"]) == ("31000000", "3100000")
    assert right["breakEven"] == pytest.approx(wrong["breakEven"] / 10, rel=0.01)
    assert admin.get("/receipts") == receipts and receipts["items"]
    audited = AuditRecord.objects.of("tea").get(action="gpu_interval.corrected").details
    assert (audited["before"], audited["perHour"]) == ({"perHour": "15.5"}, "1.55")


def test_the_commands_list_correct_and_void(admin):
    job = record(admin, "training_job", note="typo")["id"]
    command("cost", "correct", "tea", job, "--gpus", 2, "--end", at(1), "--note", "")
    listed = [str(job), "training_job", at(0), at(1), "15.5", "-", "2", "-"]
    assert command("cost", "intervals", "tea").split() == listed
    with pytest.raises(Invalid, match="what to correct"):
        command("cost", "correct", "tea", job)
    command("cost", "void", "tea", job)
    assert admin.get("/cost")["jobMicros"] == "0"
    voided = AuditRecord.objects.of("tea").get(action="gpu_interval.voided").details
    assert voided.items() >= {"start": at(0), "end": at(1), "perHour": "15.5", "gpus": 2}.items()


@pytest.mark.parametrize(
    "bad",
    [{"end": at(-1)}, {"end": at(0)}, {"end": "2999-01-01"}, {"start": None}, {"perHour": "1001"}],
)
def test_a_bad_correction_changes_nothing(admin, bad):
    interval = record(admin)
    assert admin.send("PUT", f"/cost/intervals/{interval['id']}", bad).status_code == 400
    assert admin.get("/cost/intervals")["items"] == [interval]


def test_only_a_guilds_own_intervals_are_found(admin):
    create_guild("other", "Other", "test")
    first, second = record(admin), record(admin)
    other = Api.with_new_key("other", "admin")
    for api, id in ((other, first["id"]), (admin, 10**30)):
        assert api.send("POST", f"/cost/intervals/{id}/void").status_code == 404
    assert admin.get(f"/cost/intervals?before={second['id']}")["items"] == [first]


def test_an_endpoint_is_not_closed_before_its_start(admin):
    switch(admin, "up", 4)
    closing = {"kind": "student_endpoint", "at": at(2)}
    assert "cannot end earlier" in admin.send("POST", "/cost/close", closing).json()["detail"]
    assert switch(admin, "down", 2) == {"items": [], "running": True}
    admin.ok("POST", "/cost/close", closing | {"at": at(6)})
    switch(admin, "up", 5)
    assert spans(admin) == [(at(4), at(5)), (at(5), at(6))]


def test_a_wrong_down_is_gone_with_its_correction(admin):
    [first] = switch(admin, "up", 2)["items"]
    switch(admin, "down", 3)
    admin.put(f"/cost/intervals/{first['id']}", end=at(8))
    admin.ok("POST", f"/cost/intervals/{first['id']}/void")
    assert switch(admin, "up", 1)["running"]
    assert spans(admin) == [(at(1), None)]


def test_a_down_ends_an_endpoint_that_was_corrected_to_running(admin):
    admin.put(f"/cost/intervals/{record(admin)['id']}", end=None)
    assert not switch(admin, "down", 5)["running"]


def test_of_several_open_jobs_only_those_named_are_closed(admin):
    jobs = [record(admin, "eval_job")["id"] for _ in range(3)]
    for job in jobs:
        admin.put(f"/cost/intervals/{job}", end=None)
    with pytest.raises(Conflict, match=f"3 are open: {jobs[0]} since"):
        command("cost", "close", "tea", "eval_job")
    with pytest.raises(Invalid, match="another kind"):
        command("cost", "close", "tea", "training_job", "--id", jobs[1])
    command("cost", "close", "tea", "eval_job", "--id", jobs[1], "--at", at(3))
    closed = admin.ok("POST", "/cost/close", {"kind": "eval_job", "all": True})["items"]
    assert [each["id"] for each in closed] == [jobs[0], jobs[2]]
