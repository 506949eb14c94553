"""Decides which requests a server answers, and keeps its pages from loading anything elsewhere.

A server on loopback answers whoever is on its machine, but no other site's page. Beyond loopback,
every request must also bring the server's key.
"""

import hashlib
import ipaddress
import secrets
from urllib.parse import urlsplit

from flask import Flask, Response, abort, after_this_request, request

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_COOKIE_SECONDS = 90 * 24 * 60 * 60


def guard(app: Flask, host: str, key: str) -> None:
    """Protects every route of an app that listens on `host`.

    Where `host` is not loopback, `key` must come as `?key=` or as a bearer token. A browser that
    has followed a link with the key is given a cookie, which stands for it from then on.
    """

    @app.before_request
    def admit() -> None:
        asked = request.headers.get("Host", "")
        if is_loopback(host):
            if not _names_loopback(asked):  # Another site can point its own name at this machine.
                abort(403, "Nothing is served under that name. Use the address that was printed.")
        elif matches(request.args.get("key"), key):
            remember(key)
        elif not is_held(key):
            abort(403, "This server needs its key. Open the whole link that you were given.")
        if _is_from_another_site(asked):
            abort(403, "Requests from other sites are refused.")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def is_loopback(host: str) -> bool:
    """Tells whether a name or address can be reached from this machine alone."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def matches(given: str | None, key: str) -> bool:
    """Compares in constant time, so that the delay of a refusal says nothing about the key."""
    return bool(given) and secrets.compare_digest(ascii(given), ascii(key))


def is_held(key: str) -> bool:
    """Tells whether the current request brings `key`, as a bearer token or in its cookie."""
    bearer = request.authorization.token if request.authorization else None
    return matches(bearer, key) or matches(request.cookies.get(_cookie_name(key)), key)


def remember(key: str) -> None:
    """Has the browser behind the current request bring `key` from now on."""
    _set_cookie(_cookie_name(key), key, _COOKIE_SECONDS)


def forget(key: str) -> None:
    """Takes `key` away from the browser behind the current request."""
    _set_cookie(_cookie_name(key), "", 0)


def _set_cookie(name: str, value: str, seconds: int) -> None:
    @after_this_request
    def add(response: Response) -> Response:
        response.set_cookie(name, value, max_age=seconds, httponly=True, samesite="Lax")
        return response


def _cookie_name(key: str) -> str:
    """Each key has a cookie of its own, since all the ports of a machine share their cookies."""
    return f"deper-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


def _names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    except ValueError:
        return False


def _is_from_another_site(host_header: str) -> bool:
    """Another site may link to a page, but may neither send anything nor load what it shows."""
    if request.headers.get("Origin") not in (None, f"http://{host_header}"):
        return True
    follows_a_link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
    site = request.headers.get("Sec-Fetch-Site", "none")
    return site not in ("same-origin", "none") and not follows_a_link
