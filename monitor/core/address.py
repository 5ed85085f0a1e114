"""The `HOST:PORT` of `--listen`."""

import ipaddress
import os
import socket

from monitor.errors import UserError


def parse_listen(listen: str) -> tuple[str, int]:
    """Host and port. An empty host means every interface, and port 0 any free port."""
    host, colon, port = listen.rpartition(":")
    if not (colon and port.isascii() and port.isdigit() and int(port) < 65536):
        raise UserError(f"cannot listen on {listen}: expected HOST:PORT, such as 127.0.0.1:9779")
    return host.removeprefix("[").removesuffix("]"), int(port)


def bind(listen: str) -> socket.socket:
    host, port = parse_listen(listen)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host or "0.0.0.0", port, family, socket.SOCK_STREAM)[0][4]
        both = host == "::" and socket.has_dualstack_ipv6()
        return socket.create_server(address, family=family, dualstack_ipv6=both)
    except (socket.gaierror, UnicodeError):
        why = "unknown host"
    except OSError as error:
        why = os.strerror(error.errno or 0).lower()
    raise UserError(f"cannot listen on {listen}: {why}; choose another with --listen, or 'off'")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
