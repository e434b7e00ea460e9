"""One run of QEMU, from power-on to power-off."""
import contextlib
import os
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Sequence

from . import firmware
from .agent import Agent
from .cards import Card
from .disk import Disk
from .host import RigError
from .monitor import Monitor
from .repository import repository_image

LIFETIME_SECONDS = 2 * 3600
MEMORY = "1536M"
AWAITING_MEMORY = ("-incoming", "defer")


class Qemu:
    def __init__(self, disk: Disk, cards: Sequence[Card], console: Path,
                 options: Sequence[str]) -> None:
        self._cleanup = contextlib.ExitStack()
        try:
            self._start(_machine(disk) + list(options), cards, console)
        except BaseException:
            self.kill()
            raise

    def plug(self, card: Card) -> None:
        with self._power_on(card) as link:
            self.monitor.execute("getfd", [link.fileno()], fdname=card.qemu_name)
        self.monitor.execute("device_add", **card.qemu_properties(card.qemu_name))

    def unplug(self, card: Card) -> None:
        self.monitor.execute("device_del", id=card.qemu_name)
        self.monitor.wait_for_removal(card.qemu_name)

    def save_memory(self, file: Path) -> None:
        """Stops for good. QEMU cannot save a machine that has a card."""
        self.monitor.execute("stop")
        self.monitor.execute("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        with open(file, "wb") as memory:
            self.monitor.execute("getfd", [memory.fileno()], fdname="memory")
        self.monitor.execute("migrate", uri="fd:memory")
        self._wait_for_migration()

    def restore_memory(self, file: Path) -> None:
        """Takes up where `save_memory` stopped. Needs the options of AWAITING_MEMORY."""
        with open(file, "rb") as memory:
            self.monitor.execute("getfd", [memory.fileno()], fdname="memory")
        self.monitor.execute("migrate-incoming", uri="fd:memory")
        self._wait_for_migration()
        self.monitor.execute("cont")

    def _wait_for_migration(self) -> None:
        while (status := self.monitor.execute("query-migrate").get("status")) != "completed":
            if status == "failed":
                raise RigError("QEMU could not save or restore the guest's memory")
            time.sleep(0.1)

    def wait_for_exit(self, timeout: float) -> None:
        self._process.wait(timeout)

    def kill(self) -> None:
        self._cleanup.close()

    def _start(self, argv: list[str], cards: Sequence[Card], console: Path) -> None:
        agent_link, agent_end = socket.socketpair()
        monitor_link, monitor_end = socket.socketpair()
        self._cleanup.enter_context(agent_link)
        self._cleanup.enter_context(monitor_link)
        argv += ["-chardev", f"socket,id=agent,fd={agent_end.fileno()}",
                 "-device", "virtio-serial-pci,max_ports=2",
                 "-device", "virtserialport,chardev=agent,name=agent",
                 "-chardev", f"socket,id=monitor,fd={monitor_end.fileno()}",
                 "-mon", "monitor,mode=control", "-serial", "stdio"]
        ends = [agent_end, monitor_end]
        for card in cards:
            ends.append(self._power_on(card))
            properties = card.qemu_properties(str(ends[-1].fileno()))
            argv += ["-device", ",".join(map("=".join, properties.items()))]

        # A deadlocked QEMU ignores SIGTERM, and none may outlive a test run that was killed.
        guard = ["setpriv", "--pdeathsig", "TERM",
                 "timeout", "-s", "KILL", "-k", "5", str(LIFETIME_SECONDS)]
        with open(console, "ab") as log:
            self._process = subprocess.Popen(
                guard + argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                pass_fds=[end.fileno() for end in ends], start_new_session=True)
        for end in ends:
            end.close()
        self._cleanup.callback(self._kill_qemu, monitor_link)
        self.agent = Agent(agent_link)
        self.monitor = Monitor(monitor_link)
        self._cleanup.callback(self.monitor.close)

    def _kill_qemu(self, monitor_link: socket.socket) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        # QEMU is only a grandchild: its end of the socket closing shows that it is gone.
        with contextlib.suppress(ConnectionError):
            while monitor_link.recv(4096):
                pass

    def _power_on(self, card: Card) -> socket.socket:
        process, link = card.power_on()
        # Cards are stopped last, so that QEMU never sees one die.
        cleanup = contextlib.ExitStack()
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        cleanup.push(self._cleanup.pop_all())
        self._cleanup = cleanup
        return link


def _machine(disk: Disk) -> list[str]:
    # cache=unsafe spares the host its syncs. A killed QEMU still loses the guest's page cache,
    # and every cluster that was first written after the guest's last flush.
    argv = ["qemu-system-x86_64", "-accel", "tcg", "-nic", "none", "-smp", "1", "-m", MEMORY,
            "-nodefaults", "-display", "none", "-no-reboot", "-cpu", "qemu64",
            "-object", f"memory-backend-memfd,id=memory,size={MEMORY},share=on",
            "-drive", f"if=none,id=disk,format=qcow2,cache=unsafe,file={disk.image}",
            "-device", "virtio-blk-pci,drive=disk,bootindex=0",
            "-drive", f"if=none,id=repository,format=raw,readonly=on,file={repository_image()}",
            "-device", "virtio-blk-pci,drive=repository"]
    if not disk.secure_boot:
        return argv + ["-machine", "pc,memory-backend=memory,smm=off,i8042=off"]
    return argv + ["-machine", "q35,memory-backend=memory,smm=on,i8042=off,sata=off",
                   "-global", "driver=cfi.pflash01,property=secure,value=on",
                   "-drive", f"if=pflash,format=raw,readonly=on,file={firmware.CODE}",
                   "-drive", f"if=pflash,format=raw,file={disk.variables}"]
