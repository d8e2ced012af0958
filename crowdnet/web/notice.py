"""Tell why a request failed: in a line for a program, and on a small page for a browser."""

from pathlib import Path

from jinja2 import Template
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

_PAGE = Template(Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True)


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def to_root(request: Request) -> str:
    """Every link is relative, so that a proxy can serve the pages under a prefix."""
    return "../" * (request.scope["raw_path"].count(b"/") - 1) or "./"


def notice(request: Request, status: int, text: str) -> Response:
    """With the status 401, the page asks for the token."""
    headers = {"WWW-Authenticate": 'Bearer realm="crowdnet"'} if status == 401 else {}
    if not wants_page(request):
        return PlainTextResponse(f"{text}\n", status, headers)
    page = _PAGE.render(root=to_root(request), text=text, asks_token=status == 401)
    return HTMLResponse(page, status, headers)
