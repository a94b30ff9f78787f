"""sd_notify(3), which is one datagram."""

import os
import socket
from contextlib import suppress


def notify(*assignments: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link, suppress(OSError):
            abstract = address.startswith("@")
            message = "\n".join(text.replace("\n", " ") for text in assignments).encode()
            link.sendto(message, socket.MSG_DONTWAIT, "\0" + address[1:] if abstract else address)
