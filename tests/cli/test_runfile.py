"""--driver FILE.run and --purge-conflicts. The trees have the modules, so nothing is built."""
import tarfile
from pathlib import Path
from typing import Callable

import pytest

from changes import cached, prepare, refusal, roll_back, run_setup, settle, snapshot, steps
from downloads import (Link, cuda_runfile, driver_files, driver_runfile, nvidia_makeself,
                       run_installer, save, tar)
from machine import B200, KERNEL, LIBDIR, P4, T4, VERSION, Machine

LATER = "535.400.02"


@pytest.fixture
def bare(machine: Machine) -> Machine:
    """The module is there, and nothing else of the driver."""
    machine.remove_driver_libraries()
    machine.remove("/lib/firmware/nvidia", "/usr/src/nvidia-*")
    return prepare(machine)


@pytest.mark.parametrize("method", ["gz", "xz", "zst"])
def test_installs_by_the_manifest_and_rolls_back(bare: Machine, tmp_path: Path,
                                                 method: str) -> None:
    before = snapshot(bare)
    assert settle(bare, "--driver", driver_runfile(tmp_path, method=method)) == [
        "copy-source", "pin", "install-runfile", "ldconfig"]
    assert {name for name in snapshot(bare).keys() - before if "usr/" in name} == {
        f"{LIBDIR[1:]}/lib{name}.so.{suffix}" for name in ("cuda", "nvidia-ml")
        for suffix in ("1", VERSION)} | {"usr/bin/nvidia-smi", "usr/bin/nvidia-modprobe"}
    assert bare.path(f"/lib/firmware/nvidia/{VERSION}/gsp_ga10x.bin").is_file()
    assert bare.path("/usr/bin/nvidia-modprobe").stat().st_mode == 0o104755
    assert cached(bare)["libcuda.so.1"] == f"{LIBDIR}/libcuda.so.1"
    assert steps(run_setup(bare)) == []
    roll_back(bare)
    assert snapshot(bare) == before


def test_a_display_gets_nvidias_gl_but_keeps_libglvnd(bare: Machine, tmp_path: Path) -> None:
    bare.write(f"{bare.pci()}/boot_vga", "1\n")
    bare.write(f"{bare.pci()}/class", "0x030000\n")
    settle(bare, "--driver", driver_runfile(tmp_path))
    assert "libGLX_nvidia.so.0" in cached(bare)
    assert bare.path("/usr/lib/xorg/modules/drivers/nvidia_drv.so").exists()
    assert not bare.path(f"{LIBDIR}/libGL.so.1.7.0").exists()

    settle(bare, "--driver", driver_runfile(tmp_path), "--headless")
    assert "libGLX_nvidia.so.0" not in cached(bare)


def test_a_later_runfile_replaces_the_earlier_files(bare: Machine, tmp_path: Path) -> None:
    settle(bare, "--driver", driver_runfile(tmp_path, VERSION, "old 0755 UTILITY_BINARY"))
    bare.add_driver(KERNEL, LATER)
    bare.load_driver(LATER)
    before = snapshot(bare)
    settle(bare, "--driver", driver_runfile(tmp_path, LATER))
    assert bare.read("/usr/bin/nvidia-smi") == f"nvidia-smi {LATER}"
    assert not bare.path("/usr/bin/old").exists()
    assert not [name for name in snapshot(bare) if VERSION in name and bare.path(name).is_file()]
    roll_back(bare)
    assert snapshot(bare) == before


@pytest.mark.parametrize("device, version, asked, flavour", [
    (T4, "550.54.14", (), "proprietary"), (T4, "570.86.15", (), "open"),
    (P4, "570.86.15", (), "proprietary"), (B200, "570.86.15", (), "open"),
    (T4, "550.54.14", ("--flavour", "open"), "open")])
def test_the_gpu_decides_the_flavour(bare: Machine, tmp_path: Path, device: int, version: str,
                                     asked: tuple[str, ...], flavour: str) -> None:
    bare.add_gpu(device=device)
    done = bare.run("build", "--dry-run", "--driver", driver_runfile(tmp_path, version), *asked)
    assert f"Build driver {version} {flavour} for kernel {KERNEL}" in done.stdout, done.stderr


def with_members(**members: Link) -> Callable[[bytes], bytes]:
    return lambda _: nvidia_makeself(tar({**driver_files(), **members}))


def with_line(line: str) -> Callable[[bytes], bytes]:
    files = driver_files()
    return lambda _: nvidia_makeself(tar({**files, ".manifest": f"{files['.manifest']}{line}\n"}))


@pytest.mark.parametrize("spoil, cause", [
    (lambda whole: whole[:-100], "checksum is wrong"),
    (lambda whole: whole[:90], "truncated"),
    (lambda whole: whole.replace(b"exit 1", b"exit 2"), "checksum is wrong"),
    (lambda whole: whole.replace(b"CRCsum=", b"CRCsum=1"), "checksum is wrong"),
    (lambda whole: whole.replace(b"MD5=", b"MD5=f"), "checksum is wrong"),
    (lambda whole: whole.replace(b"CRCsum=", b"a=").replace(b"MD5=", b"b="), "no checksum"),
    (lambda _: b"", "no makeself header"),
    (lambda _: b"<html>404</html>\n", "no makeself header"),
    (lambda _: nvidia_makeself(tar(driver_files())[:-20]), "damaged or truncated"),
    (lambda _: nvidia_makeself(tar({"README": ""})), "holds no driver"),
    (with_members(up=Link("../..")), "leads outside"),
    (with_members(pipe=Link("", tarfile.FIFOTYPE)), "no file, folder or link"),
    (with_line("nvidia-smi 0755 CUDA_LIB NATIVE ../../etc"), "line 22"),
    (with_line("libcuda.so 0000 CUDA_SYMLINK NATIVE / /etc/passwd"), "line 22"),
    (with_line("absent 0755 UTILITY_BINARY"), "lacks absent"),
])
def test_a_bad_runfile_is_refused(bare: Machine, tmp_path: Path, spoil: Callable[[bytes], bytes],
                                  cause: str) -> None:
    path = save(tmp_path / "bad.run", spoil(driver_runfile(tmp_path).read_bytes()))
    said = refusal(bare, "--driver", path, code=2)
    assert cause in said and str(path) in said
    assert not bare.path("/var/lib/gpumod").exists()


def test_a_cuda_runfile_must_be_whole_and_hold_a_driver(bare: Machine, tmp_path: Path) -> None:
    whole = cuda_runfile(tmp_path / "whole")
    cut = save(tmp_path / "cut.run", whole.read_bytes()[:-1])
    assert "truncated" in refusal(bare, "--driver", cut, code=2)
    assert "no driver" in refusal(bare, "--driver", cuda_runfile(tmp_path / "none", None), code=2)
    assert "install-runfile" in settle(bare, "--driver", whole)


def test_nothing_is_run_and_no_scratch_stays(bare: Machine, tmp_path: Path) -> None:
    scratch = tmp_path / "scratch"
    save(scratch / "gpumod-unpack.killed/runfile/nvidia-smi", b"")
    path = save(tmp_path / "driver.run", nvidia_makeself(tar(driver_files()), f": >{scratch}/ran"))
    path.chmod(0o755)
    assert bare.run("setup", "--driver", path, env={"TMPDIR": str(scratch)}).returncode == 0
    assert list(scratch.iterdir()) == []


def test_the_installers_files_go_only_when_asked(machine: Machine, tmp_path: Path) -> None:
    run_installer(prepare(machine), "390.48")
    assert "--purge-conflicts" in refusal(machine, "--driver", driver_runfile(tmp_path), code=1)
    assert "390.48 here; --purge-conflicts" in machine.run("setup").stderr
    before = snapshot(machine)
    assert settle(machine, "--purge-conflicts") == ["purge-runfile", "ldconfig"]
    assert machine.path(f"{LIBDIR}/libGL.so.1").resolve(strict=True).name == "libGL.so.1.2.0"
    assert not machine.path(f"{LIBDIR}/libGL.so.390.48").exists()
    assert machine.read("/usr/bin/nvidia-settings") == "changed since"
    roll_back(machine)
    assert snapshot(machine) == before


def test_the_installers_working_driver_is_no_conflict(machine: Machine) -> None:
    run_installer(prepare(machine), VERSION)
    assert settle(machine, "--purge-conflicts") == ["pin"]
