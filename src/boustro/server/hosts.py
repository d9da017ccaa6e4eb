"""Host names: parsing them, and recognizing those of the local machine."""

import ipaddress
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.rpartition(".")[2] == "localhost"


def parse_hostname(address: str) -> str:
    """Return the hostname of a URL or of HOST:PORT, or "" if `address` is malformed."""
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""
