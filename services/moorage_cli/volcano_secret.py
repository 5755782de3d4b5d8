"""Volcano can show no certificate, so its `urlPrefix` carries a secret as the password."""

import base64
import re
from urllib.parse import quote, urlsplit

SECRET_VARIABLE = "MOORAGE_VOLCANO_SECRET"
_USER = "volcano"
_PASSWORD = re.compile(r"(://[^\s/:@]*:)\S*@")


def read_secret() -> str:
    """Volcano's secret, or "". During a rotation the variable holds several, and callers send the first."""
    from moorage.service.secret import SharedSecret  # It loads aiohttp, which parsing flags must not.

    return next(iter(SharedSecret.load(variable=SECRET_VARIABLE).values), "")


def with_secret(url: str, secret: str) -> str:
    parts = urlsplit(without_secret(url))
    return (
        parts._replace(netloc=f"{_USER}:{quote(secret, safe='')}@{parts.netloc}").geturl() if secret else url
    )


def without_secret(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url, count=1)


def masked(text: str) -> str:
    """The text with the password of every URL in it hidden."""
    return _PASSWORD.sub(r"\1***@", text)


def basic_authorization(secret: str) -> str:
    """The header that Go's HTTP client makes of such a URL."""
    return "Basic " + base64.b64encode(f"{_USER}:{secret}".encode()).decode()
