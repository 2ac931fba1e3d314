from urllib.parse import urljoin

from django.conf import settings
from django.http import HttpRequest


def public_url(request: HttpRequest, path: str | None = None) -> str:
    """An absolute URL as the outside sees it, which behind a proxy the request does not say."""
    if settings.PUBLIC_URL:
        return urljoin(settings.PUBLIC_URL, path or request.get_full_path())
    return request.build_absolute_uri(path)
