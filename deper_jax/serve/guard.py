"""Keeps other sites away from the page, and the page away from other sites."""

import ipaddress
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def guard(app: Flask, host: str) -> None:
    """`host` is what the server listens on."""

    @app.before_request
    def refuse_other_sites() -> None:
        asked = request.headers.get("Host", "")
        if not _is_ours(asked, host):
            abort(403, "This page is not served under that name. Use the address that was printed.")
        own = f"http://{asked}"
        site = request.headers.get("Sec-Fetch-Site", "none")
        follows_a_link = request.endpoint == "page"
        if request.headers.get("Origin", own) != own or not (
            site in ("same-origin", "none") or follows_a_link
        ):
            abort(403, "Requests from other sites are refused.")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _is_ours(asked: str, host: str) -> bool:
    """Another site can point its own name at this machine, but it cannot own a bare address."""
    try:
        name = urlsplit(f"//{asked}").hostname or ""
    except ValueError:
        return False
    if is_loopback(name) or name == host.lower():
        return True
    return not is_loopback(host) and _address(name) is not None


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
