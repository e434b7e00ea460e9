"""Running programs on the machine that hosts the tests."""
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Optional, Sequence, Union

Word = Union[str, Path]
Command = Union[str, Sequence[Word]]

CLEAN_ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "LC_ALL": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
}


class RigError(Exception):
    """A command failed, or a guest did not do what it was told."""


@dataclass(frozen=True)
class Result:
    argv: Sequence[str]
    returncode: int
    stdout: str
    stderr: str

    def check(self) -> "Result":
        if self.returncode != 0:
            raise RigError(f"{list(self.argv)} exited {self.returncode}\n"
                           f"{self.stdout[-4000:]}{self.stderr[-4000:]}")
        return self


def to_argv(command: Command) -> list[str]:
    """Text is a shell script that stops at its first failure; anything else is an argv."""
    if isinstance(command, str):
        return ["sh", "-ec", command]
    return [str(word) for word in command]


def run(argv: Sequence[Word], stdin: str = "", cwd: Optional[Path] = None,
        env: Optional[Mapping[str, str]] = None, timeout: Optional[float] = None) -> Result:
    words = to_argv(argv)
    done = subprocess.run(words, input=stdin, capture_output=True, encoding="utf-8",
                          errors="replace", cwd=cwd, env=env, timeout=timeout, umask=0o022)
    return Result(words, done.returncode, done.stdout, done.stderr)


def output(*argv: Word, stdin: str = "", cwd: Optional[Path] = None) -> str:
    """The output of a program that has to succeed."""
    return run(argv, stdin, cwd).check().stdout
