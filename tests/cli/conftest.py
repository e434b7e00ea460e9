"""Fixtures for tests that run the program on made-up machine trees."""
from pathlib import Path

import pytest

from machine import Machine


@pytest.fixture
def empty(tmp_path: Path) -> Machine:
    """A tree with nothing in it."""
    return Machine(tmp_path / "root")


@pytest.fixture
def machine(tmp_path: Path) -> Machine:
    """A Debian host whose Tesla T4 works, now and after a reboot."""
    return Machine(tmp_path / "root").make_healthy()


@pytest.fixture
def container(tmp_path: Path) -> Machine:
    """A container with a working GPU, and no kernel, modules or modprobe.d of its own."""
    return Machine(tmp_path / "root").make_container()
