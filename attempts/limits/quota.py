"""The rows of the guild's daily quota, which count legacy calls too."""

from datetime import date

import msgspec

from attempts.limits.models import QuotaDay
from costledger.db.bulk import BulkTable


class QuotaRow(msgspec.Struct, gc=False):
    guild_id: str
    day: date
    calls: int = 0
    input_tokens: int = 0


QUOTA_DAYS = BulkTable(QuotaDay, QuotaRow, key=("guild_id", "day"))
