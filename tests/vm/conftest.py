"""Fixtures for tests that need a whole Debian system."""
import collections
from typing import Iterator

import pytest

import rig


@pytest.fixture(scope="session")
def base_disk() -> rig.Disk:
    """Stock Debian, with no compiler or headers."""
    return rig.booted(rig.disk_from("base", rig.base_tree()))


@pytest.fixture(scope="session")
def toolchain_disk() -> rig.Disk:
    """The same with compiler, DKMS and headers."""
    return rig.booted(rig.disk_from("toolchain", rig.toolchain_tree()))


@pytest.fixture(scope="session")
def secure_boot_disk() -> rig.Disk:
    """The toolchain disk, booted by OVMF and shim with Secure Boot on."""
    return rig.disk_from("secure-boot", rig.toolchain_tree(), secure_boot=True)


@pytest.fixture
def guest(base_disk: rig.Disk) -> Iterator[rig.Guest]:
    """A stock system whose A10 is held by nouveau."""
    with rig.Guest(base_disk) as running:
        yield running
        # A fixture cannot see whether the test failed; pytest shows this only if it did.
        print(running.console[-6000:])


@pytest.fixture
def tree() -> Iterator[rig.Tree]:
    """A throwaway copy of the toolchain tree."""
    with rig.copy_of(rig.toolchain_tree()) as copy:
        yield copy


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    """Prints the sums of what tests have counted with `record_property`."""
    totals: collections.Counter[str] = collections.Counter()
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for name, count in report.user_properties:
            totals[name] += count
    for name, total in sorted(totals.items()):
        terminalreporter.write_line(f"{name}: {total}")
