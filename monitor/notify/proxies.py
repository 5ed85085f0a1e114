"""Which proxy the environment names for a URL."""

import ipaddress
import re
from urllib.request import getproxies

import httpx

_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):(\d{1,5})")
#: httpx always leaves it to a SOCKS proxy to look up the name.
_SOCKS = re.compile(r"^socks(5h)?://", re.IGNORECASE)
#: No proxy can reach our loopback, whatever the variables say.
_LOOPBACK = ("localhost", "127.0.0.0/8", "::1")


def proxy_for(url: httpx.URL) -> str | None:
    """None for a direct connection."""
    proxies = getproxies()
    proxy = (proxies.get(url.scheme) or proxies.get("all", "")).strip()
    exempt = proxies.get("no", "").lower().replace(",", " ").split()
    if not proxy or any(_covers(entry, url) for entry in (*_LOOPBACK, *exempt)):
        return None
    return _SOCKS.sub("socks5://", proxy) if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, url: httpx.URL) -> bool:
    """Whether an entry of NO_PROXY takes in the URL. One that makes no sense takes in nothing."""
    scheme, _, entry = entry.rpartition("://")
    if scheme not in ("", "all", url.scheme):
        return False
    entry = entry.rstrip("/")
    if with_port := _WITH_PORT.fullmatch(entry):
        if int(with_port[2]) != (url.port or (443 if url.scheme == "https" else 80)):
            return False
        entry = with_port[1]
    if entry == "*":
        return True
    host = url.host.lower().rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        domain = entry.removeprefix("*").strip(".")
        return bool(domain) and f".{host}".endswith(f".{domain}")
    try:
        return address in ipaddress.ip_network(re.sub(r"[][]", "", entry), strict=False)
    except ValueError:
        return False
