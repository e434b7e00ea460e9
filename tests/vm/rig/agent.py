"""The host's side of the protocol that files/agent.c describes."""
import socket
import struct
import threading
from typing import Sequence

from .host import RigError

NUMBER = struct.Struct("<i")
TIMED_OUT = -1
TIMEOUT = 1200  # seconds; generous, since the host may be busy
GRACE_SECONDS = 120


class GuestDown(RigError):
    """The guest has stopped, or no longer answers."""


class Agent:
    def __init__(self, link: socket.socket) -> None:
        self._link = link
        self._turn = threading.Lock()

    def wait_for_greeting(self, timeout: float) -> None:
        self._link.settimeout(timeout)
        self._receive_number()

    def run(self, argv: Sequence[str], stdin: bytes, timeout: int) -> tuple[int, bytes, bytes]:
        arguments = "".join(word + "\0" for word in argv).encode()
        with self._turn:
            try:
                self._link.settimeout(timeout + GRACE_SECONDS)
                self._link.sendall(NUMBER.pack(timeout) + NUMBER.pack(len(arguments)) + arguments
                                   + NUMBER.pack(len(stdin)) + stdin)
            except OSError as error:
                raise GuestDown(f"the guest takes no commands: {error}") from error
            code = self._receive_number()
            stdout = self._receive(self._receive_number())
            stderr = self._receive(self._receive_number())
        if code == TIMED_OUT:
            raise RigError(f"{list(argv)} took over {timeout} s\n"
                           + (stdout[-4000:] + stderr[-4000:]).decode(errors="replace"))
        return code, stdout, stderr

    def _receive_number(self) -> int:
        return int(NUMBER.unpack(self._receive(NUMBER.size))[0])

    def _receive(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            try:
                chunk = self._link.recv(min(size - len(data), 1 << 20))
            except OSError as error:
                raise GuestDown(f"the guest does not answer: {error}") from error
            if not chunk:
                raise GuestDown("the guest has stopped")
            data += chunk
        return bytes(data)
