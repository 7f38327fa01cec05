"""Where the server listens, and the address that people reach it at."""

import ipaddress
import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from sst_napari.errors import InputError

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8765


@dataclass(frozen=True)
class Listening:
    """The options of `serve` that concern the network. Unsafe ones are refused."""

    host: str = DEFAULT_HOST
    port: int = DEFAULT_PORT
    certificate: Path | None = None
    key: Path | None = None
    url: str | None = None
    """The public address, where it is not the host's and the port's."""
    behind_proxy: bool = False

    def __post_init__(self) -> None:
        if self.url is not None:
            check_url(self.url)
        if self.behind_proxy and not (self.url or "").startswith("https://"):
            raise InputError("A proxy's address must start with https://; give it a certificate.")
        if self.key and not self.certificate:
            raise InputError("--key belongs to a certificate; pass --certificate too.")
        if not (_is_loopback(self.host) or self.certificate or self.behind_proxy):
            raise InputError(
                f"Serving on {self.host} would send links and labels over the network unencrypted; "
                "pass --certificate and --key, or --proxy with the https address of your proxy."
            )

    def address(self, port: int) -> str:
        """Give the address for links, once the port is known."""
        if self.url:
            return self.url.rstrip("/")
        name = socket.gethostname() if self.host in ("", "0.0.0.0", "::") else self.host
        name = f"[{name}]" if ":" in name else name
        return f"{'https' if self.certificate else 'http'}://{name}:{port}"

    def listen(self) -> socket.socket:
        """Open the port."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family, backlog=512)
        except OSError as error:
            raise InputError(
                f"Port {self.port} of {self.host} cannot be opened ({error.strerror}); "
                "choose another with --port or --host."
            ) from None
        # Connections inherit this. Without it, a small reply can wait 40 ms for the one before.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return listener


def check_url(url: str) -> str:
    """Refuse what is not the plain address of a site."""
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise InputError(f"'{url}' is not an address; write it like https://labels.example.org.")
    return url


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
