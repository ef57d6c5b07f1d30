from attempts.ledger import verification
from guilds.directory import create_guild
from reports.demo import clouds
from reports.demo.sample import GUILD_ID
from tests.support.cast import attempts


def test_each_cloud_has_priced_calls_and_a_restart_repeats_none(database, sandbox, time_machine):
    time_machine.move_to("2027-01-04T12:00:00Z", tick=False)
    create_guild(GUILD_ID, "Sample", "test", simulated=True)
    clouds.prepare(sandbox)
    first = attempts(GUILD_ID)
    assert {(each.provider, each.covered) for each in first} == {
        (cloud.provider, True) for cloud in clouds.CLOUDS
    }
    clouds.prepare(sandbox)
    assert len(attempts(GUILD_ID)) == len(first)
    assert verification.verify(GUILD_ID) == []
