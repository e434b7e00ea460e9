"""What each release stored still opens. released/ is never edited, and its modules are made up."""
import json
import subprocess
from pathlib import Path
from typing import Any

import pytest

import test_kept
from changes import prepare, run_setup
from downloads import driver_runfile
from machine import BLACKLIST_FILE, KERNEL, NEWER_KERNEL, VERSION, Machine, Status, gpumod
from test_cache import cache, listed
from test_changes import OWN_BLACKLIST, SETTINGS, change, steps

RELEASED = Path(__file__).with_name("released")


def each(name: str) -> "pytest.MarkDecorator":
    """The releases that stored `name`."""
    folders = sorted(path.parents[len(Path(name).parts) - 1] for path in RELEASED.glob(f"*/{name}"))
    assert folders
    return pytest.mark.parametrize("release", folders, ids=lambda folder: folder.name)


def place_files(folder: Path, machine: Machine) -> None:
    """One by one, since a checkout's modes follow its owner's umask."""
    for path in filter(Path.is_file, folder.rglob("*")):
        machine.write(f"/{path.relative_to(folder)}", path.read_bytes())


@each("root")
def test_settings_journal_and_cache(release: Path, machine: Machine) -> None:
    machine.remove(BLACKLIST_FILE)
    machine.add_image(files={})
    place_files(release / "root", machine)
    assert machine.status().ids == [] and not change(machine, "setup")["changed"]
    assert listed(machine) == {(VERSION, KERNEL)}

    before = (release / "root/var/lib/gpumod/journal/000001/saved-0").read_text()
    assert before.startswith("persistence = off\n") and machine.read(SETTINGS) != before
    change(machine, "rollback")
    assert machine.read(SETTINGS) == before
    assert not machine.path(OWN_BLACKLIST).exists()


@each("modules.bundle")
def test_bundle(release: Path, empty: Machine) -> None:
    empty.write("/etc/gpumod/fleet.pub", (release / "fleet.pub").read_bytes())
    empty.write(SETTINGS, "trusted_key = /etc/gpumod/fleet.pub\n")
    cache(empty, "import", release / "modules.bundle")
    assert listed(empty) == {(VERSION, KERNEL)}


@each("root/var/lib/gpumod/images")
def test_image_record(release: Path, machine: Machine) -> None:
    """It is of a sound image. No file's change time can be set, so the identity is replaced."""
    path, image = "var/lib/gpumod/images/records.json", f"/boot/initrd.img-{KERNEL}"
    machine.write(image, machine.path(image).read_bytes()[:100])
    assert machine.status().ids != []

    text, found = (release / "root" / path).read_text(), machine.path(image).stat()
    machine.write(path, text.replace(json.loads(text)["images"][0]["identity"],
                                     f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"))
    assert machine.status().ids == []


@each("runfile")
def test_runfile_list(release: Path, machine: Machine, tmp_path: Path) -> None:
    """It has /usr/bin/old, which this runfile lacks."""
    machine.remove_driver_libraries()
    machine.remove("/lib/firmware/nvidia", "/usr/src/nvidia-*")
    place_files(release / "runfile", prepare(machine))
    assert machine.path("/usr/bin/old").exists()
    run_setup(machine, "--driver", driver_runfile(tmp_path))
    assert not machine.path("/usr/bin/old").exists()


@each("report.tar.gz")
def test_report(release: Path) -> None:
    def essence(status: dict[str, Any]) -> list[object]:
        return [status["safe_to_reboot"], status["kernel"]["next_boot"], status["driver"]["loaded"],
                status["driver"]["libraries"], [gpu["id"] for gpu in status["gpus"]],
                [finding["id"] for finding in status["findings"]]]

    replayed = gpumod("status", "--json", "--from", release / "report.tar.gz").stdout
    assert essence(Status(json.loads(replayed))) == essence(
        json.loads((release / "report.json").read_text()))


@each("two-gpus")
def test_gpu_inventory(release: Path, machine: Machine) -> None:
    machine.write("/etc/machine-id", "0123456789abcdef0123456789abcdef\n")
    machine.write("/proc/meminfo", "MemTotal: 65000000 kB\n")
    place_files(release / "two-gpus", machine)
    assert "Tesla T4 was at 0000:00:1f.0" in machine.status().words("gpu-missing")


@each("mig")
def test_mig_layout(release: Path, machine: Machine) -> None:
    record = json.loads((release / "mig/var/lib/gpumod/mig.json").read_text())
    for gpu in record["gpus"]:
        machine.add_gpu(gpu["address"], gpu["device"], minor=gpu["index"])
        machine.mkdir(f"/proc/driver/nvidia/capabilities/gpu{gpu['index']}/mig")
    place_files(release / "mig", machine)
    assert "had 1g.5gb, 2g.10gb, 3g.20gb" in machine.status().words("mig-layout-lost")


@each("failed-build")
def test_failed_build(release: Path, machine: Machine) -> None:
    machine.add_kernel(NEWER_KERNEL)
    machine.run_kernel(NEWER_KERNEL)
    machine.remove_driver(KERNEL)
    machine.write("/var/lib/gpumod/state.json", '{"format": 1, "owns_builds": true}')
    hook = ("hook", "kernel-added", KERNEL, "--dry-run")
    assert "build" in steps(change(machine, *hook))
    place_files(release / "failed-build", machine)
    assert "build" not in steps(change(machine, *hook))

    machine.run_kernel(KERNEL)
    machine.unload_driver()
    assert "#error made to fail" in machine.status().words("build-failed")


@each("root/var/log/gpumod/history.jsonl")
def test_history(release: Path, machine: Machine) -> None:
    place_files(release / "root", machine)
    run = change(machine, "history")["runs"][-1]
    assert run["command"] == "setup --driver 535 --flavour proprietary"
    assert run["after"]["installed"] == VERSION and run["rollbacks"] == 1


@pytest.mark.root
@each("kept.tar.gz")
def test_kept_driver(release: Path, machine: Machine) -> None:
    """One run of apt may upgrade both the driver and gpumod."""
    test_kept.upgrade(test_kept.set_up(machine), test_kept.NEXT)
    assert machine.status().ids == ["reload-needed"]
    subprocess.run(["tar", "--extract", "--keep-directory-symlink", "--directory", machine.root,
                    "--file", release / "kept.tar.gz"], check=True)
    test_kept.ldconfig(machine)
    assert machine.status().ids == ["reload-pending"]

    test_kept.reboot_into(machine, test_kept.NEXT)
    assert test_kept.hook(machine, "packages-changed")[-1] == "drop-kept"
    assert not machine.path(test_kept.KEPT).exists()


@each("cores")
def test_cached_cores(release: Path, empty: Machine) -> None:
    place_files(release / "cores", empty)
    assert [core["problem"] for core in cache(empty, "list")["cores"]] == [None, None]
