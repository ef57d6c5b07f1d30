"""The base of every route under /api/g/{guild}, and the registration of guilds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from costledger import wire
from costledger.errors import Forbidden, Unauthenticated
from costledger.http.api import Items, NoQuery, read_query
from guilds import access, directory, keys
from guilds.access import Permission, Principal
from guilds.models import Role

Handler = TypeVar("Handler", bound=Callable[..., Any])


@dataclass(frozen=True)
class ApiRoute:
    permission: Permission | None
    answer: type | Items
    body: type | Items | None = None
    query: type = NoQuery
    status: int = 200
    media_type: str = "application/json"

    def __call__(self, handler: Handler) -> Handler:
        handler.route = self  # type: ignore[attr-defined]
        return handler


route = ApiRoute


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Any] | None:
        if (header := request.headers.get("Authorization")) is None:
            return None
        scheme, _, secret = header.partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("Send the key as `Authorization: Bearer KEY`.")
        return None, keys.find_key(keys.digest(secret.strip()))


class _AlwaysJson(BaseContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class GuildApiView(APIView):
    """Each handler carries a `@route`, which guards it and describes it in the schema."""

    authentication_classes = [KeyAuthentication, SessionAuthentication]
    content_negotiation_class = _AlwaysJson
    http_method_names = ["get", "post", "put"]
    principal: Principal
    query: Any

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if not (request.auth or request.user.is_authenticated):
            raise Unauthenticated
        method = str(request.method).lower()
        if method not in self.http_method_names or not hasattr(self, method):
            self.http_method_not_allowed(request)
        declared: ApiRoute = getattr(self, method).route
        if declared.permission:
            self.principal = self.identify(kwargs["guild"])
            self.principal.require(declared.permission)
        self.query = read_query(request.query_params, declared.query)

    def identify(self, guild_id: str) -> Principal:
        request: Any = self.request
        if request.auth:
            return access.principal_for_key(request.auth, guild_id)
        return access.principal_for_user(request.user, guild_id)


class Registration(wire.Body):
    name: directory.GuildName
    active: bool = True


class RegisteredGuild(wire.Body):
    id: str
    name: str
    active: bool


class RegistrationView(GuildApiView):
    @route(None, RegisteredGuild, body=Registration)
    def put(self, request: Request, guild: str) -> Response:
        """Register, rename or deactivate a guild with a service key. Safe to repeat.

        A guild that an operator made inactive stays so, and the answer says `"active": false`.
        """
        key: Any = request.auth
        if not key or key.role != Role.SERVICE:
            self.identify(guild)
            raise Forbidden("Only a service key may register a guild.")
        wire.convert(guild, directory.GuildId, "guild")
        wanted = wire.decode(request.body, Registration)
        stored = directory.register_guild(key, guild, name=wanted.name, active=wanted.active)
        return Response(RegisteredGuild(stored.id, stored.name, stored.active))
