from rest_framework.request import Request
from rest_framework.response import Response

from attempts.alerts.trial import AlertTest, send_test_alert
from guilds.access import Permission
from guilds.api import GuildApiView, route


class TestView(GuildApiView):
    @route(Permission.MANAGE, AlertTest)
    def post(self, request: Request, guild: str) -> Response:
        """Send a test alert to each of the guild's channels, and say what came of it."""
        return Response(send_test_alert(self.principal))
