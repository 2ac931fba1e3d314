import secrets
import time
from collections.abc import Callable
from functools import cache
from urllib.parse import unquote
from zoneinfo import available_timezones

import structlog
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

Handler = Callable[[HttpRequest], HttpResponseBase]

log = structlog.get_logger()
_time_zones = cache(available_timezones)


def log_requests(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        request_id, started = secrets.token_hex(8), time.perf_counter()
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(request_id=request_id)
        response = get_response(request)
        response["X-Request-ID"] = request_id
        match = request.resolver_match
        if response.status_code >= 400 or (match and match.url_name != "health"):
            log.info(
                "request",
                method=request.method,
                # The route, since a path or a query can hold trace content.
                route=match.route if match else None,
                status=response.status_code,
                ms=round((time.perf_counter() - started) * 1000, 1),
            )
        return response

    return middleware


def use_browser_time_zone(get_response: Handler) -> Handler:
    """The script on every page, the sign-in page included, leaves the zone in a cookie."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        zone = unquote(request.COOKIES.get("misstep_zone", ""))
        with timezone.override(zone if zone and zone in _time_zones() else None):
            return get_response(request)

    return middleware
