"""Who is calling, and whether they may. Every route names one of the callers here, or PUBLIC."""

import hmac
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response
from fastapi.security import HTTPBearer

from steelyard.api.origins import is_own_machine
from steelyard.api.state import ServerState, state_of
from steelyard.domain.access import Caller, Role, Token
from steelyard.domain.errors import ForbiddenError
from steelyard.domain.verdicts import LOCAL_PERSON
from steelyard.store.tokens import digest_of, tokens_key

_OWNER = Caller(person=LOCAL_PERSON, role=Role.ADMIN)
_UNSIGNED = Caller(person=LOCAL_PERSON, role=Role.REVIEWER)
_COOKIE_SECONDS = 30 * 86_400


async def holder_of(server: ServerState, secret: str) -> Caller | None:
    if server.owner_secret and hmac.compare_digest(secret.encode(), server.owner_secret.encode()):
        return _OWNER
    key = tokens_key(server.store)
    stored = await server.ask(lambda client: client.hget(key, digest_of(secret)))
    return Token.model_validate_json(stored) if stored else None


async def signed_in(request: Request) -> Caller | None:
    """A stale cookie counts as none, but a wrong bearer token is an error."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        caller = await holder_of(state_of(request), secret.strip())
        if caller is None:
            raise unauthorised("That token is unknown or revoked.")
        return caller
    cookie = "cookie" in request.headers and request.cookies.get(_cookie_name(request))
    return await holder_of(state_of(request), cookie) if cookie else None


def is_open(request: Request) -> bool:
    """Whether this request may make the calls that need no token on loopback."""
    return state_of(request).owner_secret is not None and is_own_machine(request.headers)


def unauthorised(detail: str) -> HTTPException:
    return HTTPException(401, detail, headers={"WWW-Authenticate": "Bearer"})


def require(caller: Caller, role: Role, action: str = "This") -> None:
    if not caller.role.covers(role):
        raise ForbiddenError(f"{action} needs the role {role}, and your token has {caller.role}.")


def keep_signed_in(request: Request, response: Response, secret: str | None) -> None:
    """With no secret, signs out."""
    # Behind a proxy that ends TLS, only these tell how the browser reached us.
    schemes = (
        request.url.scheme,
        request.headers.get("x-forwarded-proto"),
        request.headers.get("origin", "").partition(":")[0],
    )
    response.set_cookie(
        _cookie_name(request),
        secret or "",
        max_age=_COOKIE_SECONDS if secret else 0,
        path="/api/v1",
        httponly=True,
        samesite="strict",
        secure="https" in schemes,
    )


def _cookie_name(request: Request) -> str:
    # Browsers share cookies between the ports of a host.
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"steelyard-{port}" if port.isdecimal() else "steelyard"


class Access(HTTPBearer):
    """Its base class puts the bearer scheme in the OpenAPI file."""

    def __init__(self, role: Role, *, open_on_loopback: bool = False) -> None:
        super().__init__(scheme_name="token")
        self.role = role
        self.open_on_loopback = open_on_loopback

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        caller = await signed_in(request)
        if caller is None and self.open_on_loopback and is_open(request):
            return _UNSIGNED
        if caller is None:
            raise unauthorised(
                "This needs a token: open the address that `steelyard serve` printed, or send one "
                "from `steelyard token create` as a bearer token."
            )
        require(caller, self.role)
        return caller


async def admit_anyone() -> None:
    """For a route that tells nothing private, or that checks its callers itself."""


PUBLIC = Depends(admit_anyone)
VIEWERS = Depends(Access(Role.VIEWER))
REVIEWERS = Depends(Access(Role.REVIEWER))
ADMINS = Depends(Access(Role.ADMIN))
OPEN_VIEWERS = Depends(Access(Role.VIEWER, open_on_loopback=True))
OPEN_REVIEWERS = Depends(Access(Role.REVIEWER, open_on_loopback=True))

Viewer = Annotated[Caller, VIEWERS]
Reviewer = Annotated[Caller, REVIEWERS]
OpenReviewer = Annotated[Caller, OPEN_REVIEWERS]
