"""One bot meters many guilds with one service key.

Set COSTLEDGER_URL and COSTLEDGER_SERVICE_KEY, and give the guilds' ids as arguments.
"""

import os
import sys

import httpx
from typesafe_sdk import TypeSafeClient

url, key = os.environ["COSTLEDGER_URL"], os.environ["COSTLEDGER_SERVICE_KEY"]
ledger = httpx.Client(base_url=f"{url}/api/g", headers={"Authorization": f"Bearer {key}"})
jev = TypeSafeClient(api_key=key, base_url=url)

for guild in sys.argv[1:]:
    # When the bot joins a server, and again at each start: repeating it is safe.
    ledger.put(f"/{guild}", json={"name": f"Server {guild}", "active": True}).raise_for_status()

    jev.system_one(
        state="Claim your prize here",
        questions={"scam": {"type": "noul", "instructions": "Is the post a scam?"}},
        extra_headers={"X-Costledger-Guild": guild, "X-Costledger-Purpose": "moderation"},
    )

    for total in ledger.get(f"/{guild}/analytics/summary").json()["buckets"]:
        if total["costMicros"] is None:
            print(guild, total["estimateStatus"])
        else:
            print(guild, total["costMicros"], "millionths of", total["currency"])
