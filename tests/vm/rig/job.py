"""Commands that go on in a guest while the test does something else."""
from typing import TYPE_CHECKING

from .agent import TIMEOUT
from .host import Result

if TYPE_CHECKING:
    from .guest import Guest


class Job:
    """A command that runs in the background, in a process group of its own."""

    def __init__(self, guest: "Guest", argv: list[str], files: str) -> None:
        self._guest, self._argv, self._files = guest, argv, files
        script = """
            (setsid "$@" >$0.out 2>$0.err & echo $! >$0.pid; wait $!; echo $? >$0.code) &
            until [ -s $0.pid ]; do sleep 0.05; done; cat $0.pid"""
        self.pid = int(guest.output(["sh", "-c", script, files, *argv]))

    @property
    def running(self) -> bool:
        return self._guest.run(["test", "-s", f"{self._files}.code"]).returncode != 0

    def kill(self, signal: str = "TERM") -> None:
        self._guest.output(["kill", "-s", signal, "--", f"-{self.pid}"])

    def wait(self, timeout: int = TIMEOUT) -> Result:
        self._guest.wait_until(["test", "-s", f"{self._files}.code"], timeout)
        code, stdout, stderr = (self._guest.read(f"{self._files}.{name}").decode(errors="replace")
                                for name in ("code", "out", "err"))
        return Result(self._argv, int(code), stdout, stderr)
