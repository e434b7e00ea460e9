"""QEMU's machine protocol, QMP."""
import json
import socket
from typing import Any, Sequence

from .host import RigError


class Monitor:
    def __init__(self, link: socket.socket) -> None:
        link.settimeout(300)
        self._link = link
        self._lines = link.makefile("rb")
        self._events: list[dict[str, Any]] = []
        self._receive()  # the greeting
        self.execute("qmp_capabilities")

    def close(self) -> None:
        self._lines.close()

    def execute(self, command: str, descriptors: Sequence[int] = (), **arguments: Any) -> Any:
        request = json.dumps({"execute": command, "arguments": arguments}).encode()
        socket.send_fds(self._link, [request], descriptors)
        while "event" in (reply := self._receive()):
            self._events.append(reply)
        if "error" in reply:
            raise RigError(f"QEMU refused {command}: {reply['error']['desc']}")
        return reply["return"]

    def wait_for_removal(self, device: str) -> None:
        while True:
            for event in self._events:
                if event["event"] == "DEVICE_DELETED" and event["data"].get("device") == device:
                    self._events.remove(event)
                    return
            self._events.append(self._receive())

    def _receive(self) -> dict[str, Any]:
        line = self._lines.readline()
        if not line:
            raise RigError("QEMU has exited")
        message: dict[str, Any] = json.loads(line)
        return message
