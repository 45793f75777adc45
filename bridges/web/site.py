"""Serves the page's files, logs a browser in, and lets it stand for the owner."""

import base64
import hashlib
import html
import sys
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web

from bridges.web.origins import is_own_host, is_own_page, split_address
from bridges.web.sessions import LINK_LIFE, SESSION_LIFE, Sessions
from bridges.web.settings import Settings
from daemon.base.clock import iso
from daemon.base.text import span
from daemon.plugin import Context, Forbidden, Model, NotFound, Principal, Refusal, Request, Route

FILES = Path(__file__).with_name("static")
COOKIE = "nightdesk-"
KEY_HEADER = "X-Nightdesk-Key"

_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src {style}; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Link(Model):
    url: str
    expires: str


class LoggedOut(Model):
    browsers: int


class Site:
    """The routes that a browser meets first, and the check that makes its requests the owner's."""

    def __init__(self, context: Context[Settings]) -> None:
        self._context = context
        self._sessions = Sessions(context)

    def register(self) -> None:
        self._context.authenticator(self._identify)
        self._context.greeting(self._greeting)
        for route in (
            # It checks the caller itself, so that a browser is told how to log in.
            Route(
                "GET",
                "/",
                self._page,
                access="nobody",
                summary="The page, for the owner's token or cookie",
            ),
            Route(
                "GET",
                "/login",
                self._login,
                access="nobody",
                summary="Use a one-time link",
                query=("code",),
            ),
            Route("GET", "/web/static/{release}/{name}", self._file, summary="A file of the page"),
            Route("POST", "/web/links", self._link, summary="Make a one-time link", reply=Link),
            Route("DELETE", "/web/session", self._log_out, summary="Log out", reply=LoggedOut),
            Route(
                "DELETE", "/web/sessions", self._log_all_out, summary="Log all out", reply=LoggedOut
            ),
        ):
            self._context.route(route)

    def _check_host(self, raw: web.BaseRequest) -> None:
        host = raw.headers.get("Host", "")
        own_address = urlsplit(self._context.url).netloc
        if not is_own_host(host, (*self._context.settings.hosts, own_address)):
            raise Forbidden(f"the page is not served as {host!r}; list that under [web] hosts")

    def _identify(self, raw: web.BaseRequest) -> Principal | None:
        cookies = [value for name, value in raw.cookies.items() if name.startswith(COOKIE)]
        if not cookies or raw.path in ("/login", "/healthz"):
            return None
        self._check_host(raw)
        if not is_own_page(raw.headers, self._context.settings.hosts):
            if raw.path == "/" and _wants_html(raw):
                return None  # a person who followed a link is shown the way in
            raise Forbidden(
                "the request comes from another page; behind a proxy, list its name and port "
                "under [web] hosts"
            )
        holds_no_data = raw.path == "/" or raw.path.startswith("/web/static/")
        key = None if holds_no_data else raw.headers.get(KEY_HEADER, "")
        known = any(self._sessions.knows(cookie, key) for cookie in cookies)
        return Principal("owner", by="web") if known else None

    def _new_link(self) -> str:
        return f"{self._context.url}/login?code={self._sessions.new_code()}"

    def _greeting(self) -> str:
        # Output that goes to no terminal is likely kept in a journal, and a link is a secret.
        if not sys.stdout.isatty():
            return "For a link to the page, run `nightdesk open`."
        return f"The page (this link works once, for {span(LINK_LIFE)}): {self._new_link()}"

    async def _link(self, _: Request) -> Link:
        return Link(url=self._new_link(), expires=iso(self._context.now() + LINK_LIFE))

    async def _page(self, request: Request) -> web.Response:
        self._check_host(request.raw)
        if request.principal.role == "nobody":
            return _turn_away(request, "You are not logged in, or came from another page.")
        if request.principal.role != "owner":
            raise Forbidden("only the owner may see the page")
        return _index(key="")

    async def _login(self, request: Request) -> web.Response:
        raw = request.raw
        self._check_host(raw)
        if (login := self._sessions.redeem(raw.query.get("code", ""))) is None:
            return _turn_away(request, "This link has been used, or has expired.")
        # Not a redirect: after a click on another site, that would arrive without the cookie.
        response = _index(key=login.key)
        response.set_cookie(
            _cookie_name(raw),
            login.cookie,
            max_age=SESSION_LIFE,
            httponly=True,
            samesite="Strict",
            secure=raw.headers.get("X-Forwarded-Proto") == "https",
        )
        return response

    async def _file(self, request: Request) -> web.Response:
        path = FILES / request.params["name"]
        if path.suffix not in _TYPES or path not in FILES.iterdir():
            raise NotFound("the page has no such file")
        response = _respond(path.read_text("utf-8"), _TYPES[path.suffix])
        response.headers["Cache-Control"] = "private, max-age=31536000, immutable"
        return response

    async def _log_out(self, request: Request) -> LoggedOut:
        key = request.raw.headers.get(KEY_HEADER, "")
        return LoggedOut(browsers=self._sessions.end(key, request.principal.by))

    async def _log_all_out(self, request: Request) -> LoggedOut:
        return LoggedOut(browsers=self._sessions.end_all(request.principal.by))


def _cookie_name(raw: web.BaseRequest) -> str:
    """By port, so that logging in to a second daemon does not log out of the first."""
    return COOKIE + (split_address(raw.host)[1] or "page")


def _index(key: str) -> web.Response:
    paths = sorted(FILES.iterdir())
    # The files' address changes with their content, so that a browser may keep them for good.
    release = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]
    files = f"/web/static/{release}"
    modules = "\n".join(
        f'  <link rel="modulepreload" href="{files}/{path.name}">'
        for path in paths
        if path.suffix == ".js"
    )
    page = (FILES / "index.html").read_text("utf-8").format(key=key, files=files, modules=modules)
    return _respond(page, "text/html")


def _wants_html(raw: web.BaseRequest) -> bool:
    return "text/html" in raw.headers.get("Accept", "")


def _turn_away(request: Request, cause: str) -> web.Response:
    if not _wants_html(request.raw):
        raise Refusal(f"{cause} `nightdesk open` prints a link.", code="UNAUTHORIZED", status=401)
    page = (FILES / "login.html").read_text("utf-8").replace("{cause}", html.escape(cause))
    # The stylesheet is served only after a login, so this page has its own, allowed by its hash.
    style = page.partition("<style>")[2].partition("</style>")[0]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return _respond(page, "text/html", status=401, style=f"'sha256-{digest}'")


def _respond(text: str, kind: str, *, status: int = 200, style: str = "'self'") -> web.Response:
    headers = _HEADERS | {"Content-Security-Policy": _POLICY.format(style=style)}
    return web.Response(text=text, status=status, content_type=kind, headers=headers)
