"""Colour, marks and priorities follow from where the output goes."""
import contextlib
import os
import pty
import subprocess
from pathlib import Path

import pytest

from machine import GPUMOD, Machine

ESCAPE, RED, CROSS = b"\033", b"\033[31m", "✗".encode()


@pytest.fixture
def status(machine: Machine) -> list[str]:
    """The arguments of a status that has an error."""
    machine.unload_driver("nouveau")
    return ["status", "--root", str(machine.root)]


def on_terminal(arguments: list[str], **variables: str) -> bytes:
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([GPUMOD, *arguments], stdout=theirs, stderr=theirs,
                          env={"TERM": "xterm", "LANG": "C.UTF-8", **variables}):
        os.close(theirs)
        with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
            while chunk := screen.read(4096):
                shown += chunk
    return shown


def test_a_terminal_gets_colour(status: list[str]) -> None:
    assert b"\033[1;31m" + CROSS in on_terminal(status)
    assert b"\033[1;31m" + CROSS in on_terminal(status, NO_COLOR="")
    assert RED + b"gpumod: unknown command" in on_terminal(["nonsense"])


@pytest.mark.parametrize("variables", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_colour_can_be_declined(status: list[str], variables: dict[str, str]) -> None:
    shown = on_terminal(status, **variables)
    assert CROSS in shown and ESCAPE not in shown
    assert RED not in on_terminal(["nonsense"], **variables)


@pytest.mark.parametrize("form", ["--json", "--prometheus"])
def test_output_for_programs_is_never_coloured(status: list[str], form: str) -> None:
    shown = on_terminal([*status, form])
    assert b"nouveau-bound" in shown and ESCAPE not in shown


def test_a_pipe_gets_no_colour(status: list[str]) -> None:
    done = subprocess.run([GPUMOD, *status], capture_output=True,
                          env={"TERM": "xterm", "LANG": "C.UTF-8"})
    assert CROSS in done.stdout and ESCAPE not in done.stdout + done.stderr


@pytest.mark.parametrize("variables", [{"LANG": "C"}, {"LC_ALL": "POSIX"}, {"LANG": ""},
                                       {"LC_CTYPE": "de_DE.ISO-8859-1"}])
def test_other_locales_get_ascii(status: list[str], variables: dict[str, str]) -> None:
    shown = on_terminal(status, **variables)
    assert b"nouveau" in shown and shown.isascii()


def logged(log: Path, arguments: list[object], stream: Path) -> str:
    """What reaches `log` when JOURNAL_STREAM names `stream`."""
    with log.open("w") as file:
        named = f"{stream.stat().st_dev}:{stream.stat().st_ino}"
        subprocess.run([GPUMOD, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=file,
                       env={"JOURNAL_STREAM": named})
    return log.read_text()


def test_the_journal_gets_priorities(machine: Machine, tmp_path: Path) -> None:
    log = tmp_path / "log"
    container = Machine(tmp_path / "container").make_container()
    assert logged(log, ["nonsense"], log).startswith("<3>gpumod: unknown command")
    assert logged(log, ["setup", "--root", container.root], log).startswith("<4>")
    assert logged(log, ["setup", "--root", machine.root], log).startswith("<6>")


def test_an_inherited_journal_variable_does_not_count(tmp_path: Path) -> None:
    assert logged(tmp_path / "log", ["nonsense"], tmp_path).startswith("gpumod: unknown command")
