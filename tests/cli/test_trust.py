"""Root runs, loads, links to and writes through nothing that a user can write."""
import os
import subprocess
from pathlib import Path

import pytest

import stack
from changes import add_loadable_toolkit, cached, prepare, refusal, run_setup, settle, snapshot
from downloads import cudnn_archive, driver_runfile
from machine import CC, KERNEL, LIBDIR, VERSION, Machine
from stack import live_status, shared_library

USER = 1000
HOME = "/usr/local/cuda-10.2"
CAUSE = f"belongs to user {USER}"

pytestmark = pytest.mark.root


@pytest.fixture
def ready(machine: Machine) -> Machine:
    add_loadable_toolkit(prepare(machine), "10.2.89")
    settle(machine)
    return machine


def give_away(path: Path) -> None:
    os.chown(path, USER, USER, follow_symlinks=False)


def telltale(file: Path, mark: Path) -> None:
    """A library that leaves a mark when it is loaded."""
    source = f"""#include <fcntl.h>
        __attribute__((constructor)) static void start(void) {{ creat("{mark}", 0600); }}"""
    file.parent.mkdir(exist_ok=True)
    subprocess.run([CC, "-shared", "-fPIC", f"-Wl,-soname,{file.name}", "-o", file, "-xc", "-"],
                   input=source, text=True, check=True)


@pytest.mark.parametrize("soname", ["libcudnn.so.9", "libnccl.so.2", "libcuda.so.1"])
@pytest.mark.parametrize("exposed", ["file", "folder", "dependency"])
def test_deep_loads_no_library_of_a_user(tmp_path: Path, soname: str, exposed: str) -> None:
    folder, mark = tmp_path / "lib", tmp_path / "mark"
    library = tmp_path / "more/libpart.so.1" if exposed == "dependency" else folder / soname
    telltale(library, mark)
    if exposed == "dependency":
        folder.mkdir()
        (folder / soname).write_bytes(shared_library(soname, (library.name,),
                                                     flags=("-Wl,-rpath,$ORIGIN/../more",)))
    live_status("--deep", LD_LIBRARY_PATH=str(folder))
    mark.unlink()
    give_away(folder if exposed == "folder" else library)
    status = live_status("--deep", LD_LIBRARY_PATH=str(folder))
    assert not mark.exists()
    assert any(CAUSE in str(each) and "without sudo" in each["fix"] for each in status["findings"]
               if each["id"] == "cuda-test-failed")


@pytest.mark.parametrize("run_path", ["$ORIGIN/.", "$ORIGIN/../lib"])
def test_a_run_path_that_leads_back_is_followed_once(tmp_path: Path, run_path: str) -> None:
    (tmp_path / "lib").mkdir()
    for soname in ("libcudnn.so.9", "libcudnn_graph.so.9", "libcudnn_ops.so.9"):
        (tmp_path / "lib" / soname).write_bytes(
            shared_library(soname, flags=(f"-Wl,-rpath,{run_path}",)))
    assert CAUSE not in str(live_status("--deep", LD_LIBRARY_PATH=str(tmp_path / "lib")))
    give_away(tmp_path / "lib/libcudnn_ops.so.9")
    assert CAUSE in str(live_status("--deep", LD_LIBRARY_PATH=str(tmp_path / "lib")))


def test_deep_minds_the_parts_that_cudnn_opens_later(tmp_path: Path) -> None:
    for soname in ("libcudnn.so.9", "libcudnn_graph.so.9"):
        telltale(tmp_path / "lib" / soname, tmp_path / "mark")
    give_away(tmp_path / "lib/libcudnn_graph.so.9")
    live_status("--deep", LD_LIBRARY_PATH=str(tmp_path / "lib"))
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize("exposed", ["", "/lib64", "/bin/nvcc", "/linked/header.h"])
def test_the_link_never_leads_to_a_users_toolkit(ready: Machine, exposed: str) -> None:
    ready.write("/etc/ld.so.conf.d/cuda.conf", f"{stack.LINK}/lib64\n")
    home = add_loadable_toolkit(ready, "12.1.105", link=False)
    ready.write("/opt/headers/header.h")
    ready.link(f"{home}/linked", "../../../opt/headers")
    ready.link(f"{home}/a-mask", "/dev/null")
    ready.add_node("/dev/null", 1, 3)
    give_away(ready.path(home + exposed))
    assert CAUSE in refusal(ready, "--cuda", "12.1", code=1)
    assert "libcudart.so.12" not in cached(ready)
    os.chown(ready.path(home + exposed), 0, 0)
    run_setup(ready, "--cuda", "12.1")
    assert ready.path(stack.LINK).readlink() == Path(home)


@pytest.mark.parametrize("exposed", [HOME, f"{HOME}/include", f"{HOME}/lib64"])
def test_add_follows_no_link_of_a_user(ready: Machine, tmp_path: Path, exposed: str) -> None:
    ready.write("/root/cudnn-notes.txt", "mine")
    ready.link(f"{HOME}/include", "/root")
    give_away(ready.path(exposed))
    assert CAUSE in refusal(ready, "--add", cudnn_archive(tmp_path, "7.6.5", "10.2"), code=1)


@pytest.mark.parametrize("option", ["--add", "--driver"])
def test_a_download_is_roots_or_its_callers(ready: Machine, tmp_path: Path, option: str) -> None:
    folder = tmp_path / "home"
    folder.mkdir()
    file = cudnn_archive(folder, "7.6.5", "10.2") if option == "--add" else driver_runfile(folder)
    for path in (folder, file):
        give_away(path)
    before = snapshot(ready)
    for caller, mode, refused in [(0, 0o644, True), (USER + 1, 0o644, True), (USER, 0o666, True),
                                  (USER, 0o664, False)]:
        file.chmod(mode)
        done = ready.run("setup", option, file, *([] if refused else ["--dry-run"]),
                         env={"SUDO_UID": str(caller), "SUDO_GID": str(caller)})
        assert (done.returncode == 2) == refused == ("could change what root" in done.stderr)
    assert snapshot(ready) == before


@pytest.mark.parametrize("exposed", [f"{LIBDIR}/libcuda.so.{VERSION}", "/run/cdi"])
def test_containers_get_nothing_from_a_user(machine: Machine, exposed: str) -> None:
    prepare(machine).append("/etc/gpumod/gpumod.conf", "cdi = on\n")
    machine.mkdir("/run/cdi")
    give_away(machine.path(exposed))
    assert CAUSE in machine.run("setup").stderr
    assert not machine.path("/run/cdi/gpumod.json").exists()


def test_ubuntus_log_folder_is_no_obstacle(ready: Machine) -> None:
    ready.mkdir("/var/log")
    ready.path("/var/log").chmod(0o775)
    for group, code in (111, 0), (USER, 2):
        os.chown(ready.path("/var/log"), 0, group)
        assert ready.run("setup").returncode == code


def test_an_undo_follows_no_link_of_a_user(ready: Machine, tmp_path: Path) -> None:
    settle(ready, "--add", cudnn_archive(tmp_path, "7.6.5", "10.2"))
    ready.path(f"{HOME}/include").rename(ready.path("/root"))
    ready.link(f"{HOME}/include", "/root")
    give_away(ready.path(HOME))
    done = ready.run("rollback")
    assert done.returncode == 1 and CAUSE in done.stderr
    assert ready.path("/root/cudnn.h").exists()


def test_no_step_writes_in_a_folder_of_a_user(machine: Machine) -> None:
    add_loadable_toolkit(prepare(machine), "10.2.89")
    machine.mkdir("/etc/profile.d")
    give_away(machine.path("/etc/profile.d"))
    assert CAUSE in run_setup(machine, code=1)["error"]["message"]
    assert not list(machine.path("/etc/profile.d").iterdir())


def test_no_program_of_a_user_is_run_or_on_the_path(machine: Machine) -> None:
    """ldconfig stands for all programs. Each of these notes that it ran, and with which PATH."""
    source = """#include <stdio.h>
        #include <stdlib.h>
        int main(void) { return fputs(NAME, fopen("/ran", "w")) < 0 ||
                                fputs(getenv("PATH"), fopen("/path", "w")) < 0; }"""
    add_loadable_toolkit(prepare(machine), "10.2.89")
    for folder in ("/usr/local/bin", "/usr/sbin"):
        machine.mkdir(folder)
        # Not CC: under qemu-user the kernel can start only this machine's kind of program.
        subprocess.run(["gcc", "-static", f'-DNAME="{folder}"', "-o",
                        machine.path(f"{folder}/ldconfig"), "-xc", "-"], input=source, text=True,
                       check=True)
    give_away(machine.path("/usr/local/bin/ldconfig"))
    for folder in ("/proc", "/dev"):
        machine.mkdir(folder)
    machine.run("setup")
    assert machine.read("/ran") == "/usr/sbin"
    assert machine.read("/path") == "/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
    machine.remove("/ran")
    give_away(machine.path("/usr/sbin/ldconfig"))
    assert CAUSE in machine.run("setup").stderr and not machine.path("/ran").exists()


@pytest.mark.parametrize("exposed", [f"/usr/src/linux-headers-{KERNEL}/scripts/fixdep",
                                     f"/lib/modules/{KERNEL}/source/Makefile"])
def test_no_build_uses_headers_of_a_user(machine: Machine, exposed: str) -> None:
    prepare(machine).remove(f"/lib/modules/{KERNEL}/updates")
    machine.write(exposed)
    give_away(machine.path(exposed))
    assert CAUSE in machine.run("build").stderr
