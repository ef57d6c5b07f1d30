from rest_framework.request import Request
from rest_framework.response import Response

from attempts.limits import editing
from attempts.limits.caps import Limits
from attempts.limits.scopes import KeyDefaults, OneKey, Scope, whole_of
from attempts.limits.status import LimitStatus, status_of
from costledger.wire import Changes
from guilds.access import Permission
from guilds.api import GuildApiView, route


class LimitsView(GuildApiView):
    def scope(self) -> Scope:
        return whole_of(self.kwargs["guild"])

    @route(Permission.SUMMARY, Limits)
    def get(self, request: Request, guild: str, **_: str) -> Response:
        """The limits that are set here. Null is no limit."""
        return Response(editing.get_limits(self.scope()))

    @route(Permission.MANAGE, Limits, body=Limits)
    def put(self, request: Request, guild: str, **_: str) -> Response:
        """Set the limits named. Null lifts a limit, and one that is left out stays as it is."""
        changes = Changes.decode(request.body, Limits)
        return Response(editing.change_limits(self.principal, self.scope(), changes))


class KeyDefaultsView(LimitsView):
    def scope(self) -> Scope:
        return KeyDefaults(self.kwargs["guild"])


class KeyLimitsView(LimitsView):
    def scope(self) -> Scope:
        return OneKey.named(self.kwargs["guild"], self.kwargs["name"])


class StatusView(GuildApiView):
    @route(Permission.SUMMARY, LimitStatus)
    def get(self, request: Request, guild: str) -> Response:
        """The limits in force, inherited ones too; how full each is; and what they refused."""
        return Response(status_of(guild))
