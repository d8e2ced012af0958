"""Ask for the token: a program sends it in a header, and a browser signs in once."""

import hmac
from urllib.parse import parse_qs

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from crowdnet.web.notice import notice, to_root, wants_page

_PUBLIC = ("/shared/base.css", "/shared/icon.svg", "/static/dashboard.css")
"""What the page for signing in needs."""
_MONTH = 30 * 86_400


class TokenGate:
    """ASGI middleware. Put a `Guard` in front, which keeps other sites from using the cookie."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token.encode()
        # Other programs on this host get its cookies too, so the cookie is not the token itself.
        self.session = hmac.new(self.token, b"crowdnet session", "sha256").hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = (
            None if scope["type"] == "lifespan" else await self._answer(Request(scope, receive))
        )
        await (answer or self.app)(scope, receive, send)

    async def _answer(self, request: Request) -> Response | None:
        """None lets the request through."""
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        cookie = f"crowdnet_{(request.scope.get('server') or ('', ''))[1]}"  # ports share cookies
        if (
            request.scope["path"] in _PUBLIC
            or (scheme.lower() == "bearer" and self._is_token(bearer.encode("latin-1")))
            or hmac.compare_digest(request.cookies.get(cookie, "").encode(), self.session.encode())
        ):
            return None
        if not wants_page(request):
            advice = "Send CROWDNET_TOKEN in the header `Authorization: Bearer TOKEN`."
            return notice(request, 401, advice)
        if request.method != "POST":
            return notice(request, 401, "")
        form = parse_qs((await request.body())[:4096].decode("latin-1"))
        if not self._is_token(form.get("token", [""])[0].encode()):
            return notice(request, 401, "That is not the token.")
        query = f"?{request.url.query}" if request.url.query else ""
        path = request.scope["raw_path"].decode("latin-1").lstrip("/\\")
        answer = RedirectResponse(f"{to_root(request)}{path}{query}", 303)
        is_secure = request.headers.get("origin", "").startswith("https:")
        answer.set_cookie(cookie, self.session, _MONTH, httponly=True, secure=is_secure)
        return answer

    def _is_token(self, given: bytes) -> bool:
        return hmac.compare_digest(given.strip(), self.token)
