from datetime import datetime

from attempts.ledger.models import Tracking
from guilds.changes import locked
from guilds.models import Guild


def tracking_start(guild: Guild) -> datetime:
    marker = Tracking.objects.of(guild.id).first()
    return marker.started_at if marker else guild.created_at


def move_tracking_back(guild_id: str, to: datetime) -> None:
    with locked(guild_id) as guild:
        if to < tracking_start(guild):
            marker = Tracking.objects.of(guild_id)
            marker.update_or_create(guild_id=guild_id, defaults={"started_at": to})
