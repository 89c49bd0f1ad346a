"""How litrun's calls arrive.

Standard input is a socket. For each call litrun passes a new socket over it, on which one line
of JSON asks and further lines answer. Calls can thus overlap, and a worker can answer its own.
"""

from __future__ import annotations

import array
import json
import os
import socket
import sys
from typing import Any

# A call's own socket, and with the first call litrun's two outputs.
MAX_DESCRIPTORS = 3


class Call:
    """One request from litrun, and the way back."""

    def __init__(self, descriptors: list[int]) -> None:
        self.socket = socket.socket(fileno=descriptors[0])
        # A config may have set a default timeout for every new socket.
        self.socket.settimeout(None)
        self.attached = descriptors[1:]
        with self.socket.makefile("rb") as lines:
            self.request: dict[str, Any] = json.loads(lines.readline() or "{}")

    def answer(self, answer: object) -> None:
        """Sends one line. Nobody listens once litrun has given up on the call."""
        line = json.dumps(answer, ensure_ascii=False) + "\n"
        try:
            self.socket.sendall(line.encode("utf-8", "replace"))
        except OSError:
            pass


class Channel:
    """The socket on standard input, moved to where no config or child can read it."""

    def __init__(self) -> None:
        self.socket = socket.socket(fileno=os.dup(0))
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        # litrun takes the closing of this socket for the end of this process.
        os.register_at_fork(after_in_child=self.socket.close)

    def next_call(self) -> Call | None:
        """Waits for a call. There is none once litrun has finished."""
        descriptors = array.array("i")
        room = socket.CMSG_SPACE(MAX_DESCRIPTORS * descriptors.itemsize)
        _, attachments, _, _ = self.socket.recvmsg(1, room)
        for _, _, data in attachments:
            descriptors.frombytes(data)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return Call(list(descriptors)) if descriptors else None


def flush_outputs() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):
            pass  # A config has closed or replaced it.


def write_to(outputs: list[int]) -> None:
    """Turns standard output and error from litrun's capture files to its own outputs."""
    flush_outputs()
    for own, given in zip((1, 2), outputs):
        os.dup2(given, own)
