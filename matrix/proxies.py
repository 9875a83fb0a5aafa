"""The proxy that the environment names, for every client in this process."""

import os
import urllib.request
from urllib.parse import urlsplit

from dgem_matrix.errors import InputError

_LOOPBACK = "127.0.0.1,localhost"


def proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    host, proxy = parts.hostname or "", urllib.request.getproxies().get(parts.scheme)
    if not proxy or host in ("localhost", "::1") or host.startswith("127.") or urllib.request.proxy_bypass(host):
        return None
    try:
        named = urlsplit(proxy if "://" in proxy else f"http://{proxy}")  # as curl reads it
        usable = named.scheme in ("http", "https") and named.hostname and named.port != 0
    except ValueError:
        usable = False
    if not usable:  # not repeated: it may hold a password
        raise InputError(f"{parts.scheme.upper()}_PROXY should look like http://HOST:PORT")
    return named.geturl()


def keep_loopback_direct() -> None:
    """Prefect's clients read the environment themselves, and would send a local server's password to the proxy."""
    proxies = urllib.request.getproxies()
    exempt = proxies.pop("no", "")
    if proxies and exempt != "*" and _LOOPBACK not in exempt:
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{exempt},{_LOOPBACK}".lstrip(",")
