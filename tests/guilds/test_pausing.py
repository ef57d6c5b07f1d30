"""A bot registers its guilds at each start. That must not undo an operator's pause."""

import pytest

from guilds.directory import update_guild
from tests.support.cast import Api


@pytest.fixture
def fleet(guild):
    return Api.service("tea")


def test_a_bot_cannot_resume_a_guild_that_an_operator_paused(fleet):
    fleet.put("", name="Tea", active=False), fleet.put("", name="Tea")
    update_guild("tea", "root", name="Tea", active=False)
    for wanted in ({}, {"active": True}, {"active": False}, {"active": True}):
        for name in ("Tea", "Renamed"):
            assert fleet.put("", name=name, **wanted) == {
                "id": "tea",
                "name": name,
                "active": False,
            }
    assert fleet.reserve()["refused"] == "guild_inactive"
    update_guild("tea", "root", name="Tea", active=True)
    assert fleet.put("", name="Tea")["active"]


def test_a_bot_that_left_can_come_back(fleet):
    fleet.put("", name="Tea", active=False)
    update_guild("tea", "root", name="Renamed", active=False)
    assert fleet.put("", name="Tea")["active"]
