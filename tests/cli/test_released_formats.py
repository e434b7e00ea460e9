"""What each release stored still opens. released/ is never edited, and its modules are made up."""
from pathlib import Path

import pytest

from machine import BLACKLIST_FILE, KERNEL, VERSION, Machine
from test_cache import cache, listed
from test_changes import OWN_BLACKLIST, SETTINGS, change

RELEASES = sorted(Path(__file__).with_name("released").iterdir())
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def place_files(release: Path, machine: Machine) -> None:
    """One by one, since a checkout's modes follow its owner's umask."""
    for path in filter(Path.is_file, (release / "root").rglob("*")):
        machine.write(f"/{path.relative_to(release / 'root')}", path.read_bytes())


def test_settings_journal_and_cache(release: Path, machine: Machine) -> None:
    machine.remove(BLACKLIST_FILE)
    machine.add_image(files={})
    place_files(release, machine)
    assert machine.status().ids == [] and not change(machine, "setup")["changed"]
    assert listed(machine) == {(VERSION, KERNEL)}

    change(machine, "rollback")
    assert machine.read(SETTINGS) == "persistence = off\n"
    assert not machine.path(OWN_BLACKLIST).exists()


def test_bundle(release: Path, empty: Machine) -> None:
    empty.write("/etc/gpumod/fleet.pub", (release / "fleet.pub").read_bytes())
    empty.write(SETTINGS, "trusted_key = /etc/gpumod/fleet.pub\n")
    cache(empty, "import", release / "modules.bundle")
    assert listed(empty) == {(VERSION, KERNEL)}
