"""On the path of every Dask process that the tests start. It logs each address that a socket is
about to use, and refuses any but loopback before the socket is used."""

import os
import sys


def watch(event, arguments):
    log = os.environ.get("SOCKET_LOG")
    if log and event in ("socket.connect", "socket.bind", "socket.sendto"):
        address = arguments[1]
        if isinstance(address, tuple):
            with open(log, "a") as file:  # noqa: PTH123
                file.write(f"{os.getpid()} {event} {address[0]}\n")
            if address[0] not in ("127.0.0.1", "::1"):
                raise RuntimeError(f"{event} to {address[0]} is not on loopback")


sys.addaudithook(watch)
