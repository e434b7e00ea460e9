"""Stand-in cards, each served by a process of its own."""
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

A10 = "10de:2236"  # the only one that nouveau binds without options
T4 = "10de:1eb8"
P4 = "10de:1bb3"
K80 = "10de:102d"
NVSWITCH = "10de:1af1"

STAND_IN = Path(__file__).resolve().parents[1] / "gpu_stand_in.py"
SLOTS = range(0x08, 0x1F)


@dataclass(frozen=True)
class Card:
    id: str
    slot: int

    @property
    def address(self) -> str:
        return f"0000:00:{self.slot:02x}.0"

    @property
    def qemu_name(self) -> str:
        return f"card{self.slot}"

    def qemu_properties(self, descriptor: str) -> dict[str, str]:
        return {"driver": "x-pci-proxy-dev", "id": self.qemu_name, "addr": f"{self.slot:x}",
                "fd": descriptor}

    def power_on(self) -> tuple["subprocess.Popen[bytes]", socket.socket]:
        """The card's process, and the socket to give to QEMU."""
        for_card, for_qemu = socket.socketpair()
        with for_card:
            process = subprocess.Popen([sys.executable, "-IS", STAND_IN, self.id], stdin=for_card)
        return process, for_qemu
