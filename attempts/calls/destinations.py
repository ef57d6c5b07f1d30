"""From a key to the guild, provider and credential that its calls use."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.db import Error as DatabaseError

from attempts.calls.journal import LedgerJournal
from attempts.dispatch.dispatcher import Upstream
from attempts.ledger.callers import caller_for
from attempts.protocols import PROTOCOLS
from attempts.protocols.protocol import Protocol
from attempts.values.completion import AUTHENTICATION_FAILED, Completion
from costledger.db.transactions import in_thread
from costledger.errors import AccountingUnavailable, Invalid
from costledger.models import Deployment
from guilds import access, keys, providers
from guilds.access import Permission, Principal
from guilds.last_use import note_use
from guilds.models import Credential, Role

# A revoked key must stop working within a second.
RECHECK_SECONDS = 0.5
MAX_CACHED_DESTINATIONS = 50_000


@dataclass(frozen=True)
class Destination:
    journal: LedgerJournal
    upstream: Upstream
    credential: Credential

    @property
    def is_shared(self) -> bool:
        return self.journal.caller.operator_paid

    async def learn_from(self, completion: Completion) -> None:
        """Only the provider's own authentication error marks a credential bad."""
        if completion.error == AUTHENTICATION_FAILED:
            status = Credential.Status.REJECTED
        elif completion.outcome == "success":
            status = Credential.Status.GOOD
        else:
            return
        if status != self.credential.status:
            self.credential.status = status
            with suppress(DatabaseError):  # The status is only advice. The answer must go out.
                await in_thread(providers.mark_credential, self.credential, status)


def destination_for(
    principal: Principal, protocol: Protocol, provider_name: str | None
) -> Destination:
    credential = providers.choose_credential(
        principal.guild.id, protocol.name, provider_name, shared=principal.is_service
    )
    return Destination(
        LedgerJournal(caller_for(principal, credential)), upstream_for(credential), credential
    )


def upstream_for(credential: Credential) -> Upstream:
    provider, secret = credential.provider, providers.reveal(credential)
    protocol = PROTOCOLS[provider.protocol]
    protocol.load(secret)
    return Upstream(provider.name, protocol, provider.base_url, secret, provider.quirks)


def _look_up(
    key_digest: str, guild_id: str | None, protocol: Protocol, provider: str | None
) -> Destination:
    key = keys.find_key(key_digest)
    if guild_id is None and key.role == Role.SERVICE:
        raise Invalid("A service key needs the header X-Costledger-Guild.", "guild_required")
    principal = access.principal_for_key(key, guild_id or key.guild_id)
    principal.require(Permission.CALL)
    return destination_for(principal, protocol, provider)


def _access_stamp() -> UUID:
    return Deployment.objects.values_list("access_stamp", flat=True).get()


class DestinationCache:
    """Spares most calls any query, and forgets everything when the access stamp changes."""

    def __init__(self) -> None:
        self._destinations: dict[tuple[object, ...], Destination] = {}
        self._stamp: UUID | None = None
        self._fresh_until = 0.0
        self._checking: asyncio.Task[None] | None = None

    async def get(
        self, key_digest: str, guild_id: str | None, protocol: Protocol, provider: str | None
    ) -> Destination:
        request = (key_digest, guild_id, protocol, provider)
        try:
            if time.monotonic() > self._fresh_until:
                self._checking = self._checking or asyncio.create_task(self._check_stamp())
                await asyncio.shield(self._checking)
            # A lookup that spans a change lands in the old dictionary, which is thrown away.
            destinations = self._destinations
            if request not in destinations:
                destinations[request] = await in_thread(_look_up, *request)
            note_use(key_digest)
            return destinations[request]
        except DatabaseError:
            raise AccountingUnavailable from None

    async def _check_stamp(self) -> None:
        asked_at = time.monotonic()
        try:
            stamp = await in_thread(_access_stamp)
        finally:
            self._checking = None
        if stamp != self._stamp or len(self._destinations) > MAX_CACHED_DESTINATIONS:
            self._destinations, self._stamp = {}, stamp
        self._fresh_until = asked_at + RECHECK_SECONDS
