from rest_framework.request import Request
from rest_framework.response import Response

from attempts.limits import editing
from attempts.limits.caps import GUILD, KEY_DEFAULTS, Limits
from guilds.access import Permission
from guilds.api import GuildApiView, route


class LimitsView(GuildApiView):
    def scope(self) -> str:
        return GUILD

    @route(Permission.VIEW, Limits)
    def get(self, request: Request, guild: str, **_: str) -> Response:
        """The limits that are set here. Null is no limit."""
        return Response(editing.get_limits(guild, self.scope()))

    @route(Permission.MANAGE, Limits, body=Limits)
    def put(self, request: Request, guild: str, **_: str) -> Response:
        """Set the limits named. Null lifts a limit, and one that is left out stays as it is."""
        actor = self.principal.actor
        return Response(editing.change_limits(guild, self.scope(), request.body, actor))


class KeyDefaultsView(LimitsView):
    def scope(self) -> str:
        return KEY_DEFAULTS


class KeyLimitsView(LimitsView):
    def scope(self) -> str:
        return editing.scope_of_key(self.kwargs["guild"], self.kwargs["name"])
