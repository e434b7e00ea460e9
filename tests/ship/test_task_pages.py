"""The commands of the task pages, which are the first table of the README's manual.

Each page has a test of its name. That takes the page's commands from the page, and has a user with
the real sudo type them in a chroot: a model of Ubuntu, whose GPU is a made-up entry of sysfs. It
fails if the page has a command that it has neither run nor accounted for.

A chroot can load no module, so setup exits 3 for a reboot, and status misses the loaded driver.
"""
import contextlib
import json
import re
import shutil
from pathlib import Path
from typing import Iterable, Iterator, Mapping, Optional

import pytest

import downloads
import rig
import test_quick_start as quick_start
import witness
from fleet import Fleet, with_proc
from machine import REPOSITORY, gpumod
from models import apt, payload
from models.apt_debs import index, offer
from models.dnf_rpms import place
from product import add_settings, install
from rig import host
from rig.tree import AS_IMAGE
from shipping import CONTRIB, write_script
from test_apt_models import add_pci, assert_driver, installed, server
from test_cuda import offer as offer_toolkits
from test_docs import assert_manual_is_whole
from test_secure_boot import SHIM, Key

OLD, NEW, NEWEST = "570.124.06", "580.65.06", "580.178.04"
HOME = "/home/admin"
TIMER_LINK = "/etc/systemd/system/timers.target.wants/gpumod-metrics.timer"
FEATURES = "/etc/kubernetes/node-feature-discovery/features.d"
NO_REAL_LIBCUDA = "The CUDA test failed: libcuda.so.1 has no cuInit."
IN_PROSE = re.compile(r"`((?:sudo|gpumod|make|eval) [^`]+)`")
# An indented block is taken for commands, unless it starts like one of these outputs and files.
SHOWN = ("GPU 0 ", "✗ ", "error gpu-off-bus", "# /etc/gpumod/gpumod.conf", "acknowledge = ",
         "HealthCheckProgram=", "nodeSelector:")

REGISTRY, REAL_GPU = "needs a registry", "needs a real GPU"
MENTION = "is named, and not for the reader to type"


def task_pages() -> list[str]:
    table = (REPOSITORY / "README.md").read_text().split("\n## Manual\n\n")[1].split("\n\n")[0]
    return re.findall(r"\]\(docs/([\w-]+)\.md\)", table)


def commands_in(block: str) -> list[str]:
    """Without comments, and each on one line."""
    found = [""]
    for line in block.splitlines():
        found[-1] += " " + line.partition(" #")[0].removesuffix("\\")
        if not line.endswith(("\\", "|")) and found[-1].count("'") % 2 == 0:
            found.append("")
    return [" ".join(command.split()) for command in found if command.strip()]


class Page:
    def __init__(self, text: str) -> None:
        fence = re.compile(r"^```\w*\n(.*?)^```", re.M | re.S)
        prose = fence.sub("", text)
        indented = [re.sub(r"(?m)^    ", "", block)
                    for block in re.findall(r"(?<=\n\n)(?:    .*\n)+", prose)]
        self.shown = [block for block in indented if block.startswith(SHOWN)]
        self.in_blocks = [command for block in fence.findall(text) + indented
                          if block not in self.shown for command in commands_in(block)]
        self.in_prose = [" ".join(span.replace("\\|", "|").split())
                         for span in IN_PROSE.findall(prose)]
        self.done: set[str] = set()

    @classmethod
    def named(cls, name: str) -> "Page":
        return cls((REPOSITORY / f"docs/{name}.md").read_text())

    def take(self, command: str) -> str:
        """The page's command with these words. Three dots at the end stand for the rest."""
        found = {each for each in self.in_blocks + self.in_prose if each == command
                 or command.endswith("...") and each.startswith(command.removesuffix("..."))}
        assert len(found) == 1, f"the page has {len(found)} of: {command}"
        self.done |= found
        return found.pop()

    def left(self) -> list[str]:
        """Prose may name a command that was dealt with by its first words, and without sudo."""
        done = [f"{command.removeprefix('sudo ')} " for command in self.done]
        return [command for command in self.in_blocks if command not in self.done] + [
            command for command in self.in_prose if command not in self.done
            and not any(each.startswith(f"{command} ") for each in done)]


@contextlib.contextmanager
def reading(name: str, not_run: Optional[Mapping[str, str]] = None) -> Iterator[Page]:
    """`not_run` gives a command's reason, or the other test that runs it as FILE::NAME."""
    page = Page.named(name)
    for command, reason in (not_run or {}).items():
        page.take(command)
        for file, test in re.findall(r"(\S+)::(\w+)", reason):
            assert f"\ndef {test}(" in (REPOSITORY / "tests" / file).read_text()
    yield page
    assert page.left() == []


def type_in(tree: rig.Tree, line: str, code: int = 0) -> str:
    """In a login shell of the user's, who answers yes to apt."""
    done = tree.run(["sh", "-ec", f'{AS_IMAGE}; "$@" 2>&1', "sh",
                     "runuser", "--login", "admin", "--command", line], stdin="y\n")
    print(f"$ {line}\n{done.stdout}")
    assert done.returncode == code, line
    return done.stdout


def errors(status: str) -> list[str]:
    return re.findall(r"^[✗x] .*\[([\w-]+)(?:, next boot)?\]$", status, re.M)


def assert_ready_for_the_boot(status: str) -> None:
    assert errors(status) == ["module-not-loaded"] and "Reboot  safe" in status


def changes(tree: rig.Tree) -> object:
    return witness.content(tree, "/etc", "/boot", "/usr/lib/modules"), installed(tree)


def more_packages() -> Path:
    """What the pages' reader has or installs, and the rig's repository lacks."""
    packages = ("sudo", "libyaml-0-2", "python3-venv", "python3-apt")

    def download(into: Path) -> None:
        (into / "partial").mkdir()
        host.output("apt-get", "install", "--yes", "--download-only", "--no-install-recommends",
                    f"-oDir::State::Status={rig.base_tree()}/var/lib/dpkg/status",
                    f"-oDir::Cache::Archives={into}", "-oDir::Cache::pkgcache=",
                    "-oDebug::NoLocking=1", *packages)
        index(into)

    return rig.artifact("debs-task-pages", [rig.base_tree(), packages], download)


@contextlib.contextmanager
def machine_with(*drivers: str, original: Optional[Path] = None,
                 gpu: bool = True) -> Iterator[rig.Tree]:
    """It has the user, and these drivers on offer. gpumod is not installed."""
    with rig.copy_of(original or apt.equipped_tree()) as tree:
        apt.as_ubuntu(tree)
        offer(tree, "driver", more_packages(), *map(server, drivers))
        tree.install_packages("sudo", "libyaml-0-2")
        tree.output(["useradd", "--create-home", "admin"])
        place(tree.path, {"/etc/sudoers.d/admin": "Defaults !fqdn\nadmin ALL=NOPASSWD: ALL\n"})
        if gpu:
            add_pci(tree, 4, 0x2236, 0x030200)
        yield tree


@pytest.fixture(scope="module")
def set_up_once() -> Iterator[Path]:
    with machine_with(OLD) as tree:
        install(tree)
        type_in(tree, "sudo gpumod setup", 3)
        yield tree.path


@pytest.fixture
def tree(set_up_once: Path) -> Iterator[rig.Tree]:
    """A machine on which setup has installed the old driver."""
    with rig.copy_of(set_up_once) as copy:
        yield copy


def give(tree: rig.Tree, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        downloads.save(tree / HOME / name, content)
    tree.output(["chown", "--recursive", "admin:", HOME])


def offer_too(tree: rig.Tree, versions: Iterable[str]) -> None:
    offer(tree, "later", *map(server, versions))


def test_each_task_page_has_its_test() -> None:
    assert len(task_pages()) > 10
    assert [name for name in task_pages()
            if f"test_{name.replace('-', '_')}" not in globals()] == []


def test_a_command_that_nobody_ran_is_noticed() -> None:
    page = Page("# A\n\n```sh\na \\\n  b  # why\nc\n```\n\n    d '{\n    }' |\n    e\n\n"
                "    acknowledge = x\n\nRun `sudo gpumod f`, `gpumod g -h` and `gpumod g`.\n")
    assert page.left() == ["a b", "c", "d '{ }' | e", "sudo gpumod f", "gpumod g -h", "gpumod g"]
    assert [page.take("a..."), page.take("gpumod g -h")] == ["a b", "gpumod g -h"]
    assert page.left() == ["c", "d '{ }' | e", "sudo gpumod f"]
    with pytest.raises(AssertionError):
        page.take("a")


def test_quick_start() -> None:
    with reading("quick-start", {
        "make dist": "ship/test_getting.py::test_dist_has_checksums_and_asks_for_no_newer_glibc",
        "gpumod status --deep": "cli/test_deep.py::test_each_gpu_runs_the_kernel",
    }) as page:
        # test_quick_start.py runs these.
        for heading in ("Debian and Ubuntu", "RHEL"):
            page.done.update(quick_start.commands(quick_start.PAGE, heading))


def test_existing_host() -> None:
    text = (REPOSITORY / "docs/existing-host.md").read_text()
    with reading("existing-host") as page:
        # test_existing_host.py runs these.
        page.done.update("".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines())


@pytest.mark.full
def test_setup() -> None:
    with reading("setup", {"gpumod drivers": "ship/test_task_pages.py::test_upgrade"}) as page, \
            machine_with(OLD) as tree:
        install(tree)
        before = changes(tree)
        assert OLD in type_in(tree, page.take("gpumod setup --dry-run"))
        assert changes(tree) == before

        assert "Waiting for a reboot" in type_in(tree, page.take("sudo gpumod setup"), 3)
        assert_driver(tree, OLD)
        assert "branch = 570\n" in (tree / "etc/gpumod/gpumod.conf").read_text()
        assert_ready_for_the_boot(type_in(tree, page.take("gpumod status"), 1))

        before = changes(tree)
        type_in(tree, page.take("sudo gpumod setup"), 3)
        assert changes(tree) == before


@pytest.mark.full
def test_upgrade(tree: rig.Tree) -> None:
    with reading("upgrade", {
        "sudo gpumod reload": "vm/test_updates.py::"
        "test_daemons_run_again_and_a_new_driver_that_fails_gives_way_to_the_kept_one",
    }) as page:
        offer_too(tree, [NEW])
        assert re.search(rf"^{NEW} +open ", type_in(tree, page.take("gpumod drivers")), re.M)
        assert NEW in type_in(tree, page.take("gpumod setup --driver 580 --dry-run"))
        assert_driver(tree, OLD)
        type_in(tree, page.take("sudo gpumod setup --driver 580 --wait 3600"), 3)
        assert_driver(tree, NEW)
        type_in(tree, page.take("sudo gpumod rollback"))
        assert_driver(tree, OLD)

        offer_too(tree, ["570.172.08", NEW])
        type_in(tree, page.take("sudo gpumod upgrade"), 3)
        assert_driver(tree, "570.172.08")
        assert_ready_for_the_boot(type_in(tree, page.take("gpumod status"), 1))


def test_the_status_that_gpu_gone_shows_is_the_programs() -> None:
    said = gpumod("status", "--from", REPOSITORY / "tests/machines/kernel-without-headers",
                  env={"LC_ALL": "C.UTF-8"}).stdout
    assert said.startswith("\n".join(Page.named("gpu-gone").shown))


@pytest.mark.full
def test_gpu_gone(tree: rig.Tree) -> None:
    with reading("gpu-gone", {
        "sudo gpumod reload": "vm/test_versions.py::"
        "test_a_unit_runs_after_each_load_and_options_and_runs_are_told",
        "sudo gpumod reset": "vm/test_upkeep.py::test_a_sick_gpu_is_reset_and_a_lost_one_is_missed",
    }) as page:
        shutil.rmtree(tree / f"usr/lib/modules/{tree.kernel}/updates/gpumod")
        give(tree, {"venv/lib/python3.11/site-packages/torch/version.py":
                    b"__version__ = '2.9.0'\ncuda = '13.0'\n"})
        before = changes(tree)
        status = type_in(tree, page.take("sudo gpumod status"), 1)
        assert errors(status) == ["module-not-loaded", "module-missing"]
        assert "Fix: sudo gpumod setup" in status
        assert "UTS_RELEASE" in type_in(tree, page.take("gpumod explain headers-mismatch"))
        assert NO_REAL_LIBCUDA in type_in(tree, page.take("sudo gpumod status --deep"), 1)
        with rig.mounts.mounted(tree / "mnt", "--bind", tree.path):
            rescued = type_in(tree, page.take("gpumod status --root /mnt"), 1)
        assert "module-missing" in errors(rescued)
        type_in(tree, page.take("sudo gpumod report gpu.tar.gz"))
        assert errors(type_in(tree, "sudo gpumod status --from gpu.tar.gz", 1)) == errors(status)
        assert changes(tree) == before

        type_in(tree, page.take("sudo gpumod setup"), 3)
        status = type_in(tree, page.take("gpumod status --python ~/venv"), 1)
        assert_ready_for_the_boot(status)
        assert "[framework-mismatch]" in status
        type_in(tree, page.take("sudo gpumod rollback"))
        assert not list((tree / "usr/lib/modules").glob("*/updates/gpumod/*"))


@pytest.mark.full
def test_secure_boot(tree: rig.Tree, tmp_path: Path) -> None:
    """With the page's own key, enrolled. A guest of test_setup.py goes through the enrolment."""
    key = Key(tmp_path, "Our key")
    with reading("secure-boot") as page:
        (settings,) = page.shown
        add_settings(tree, settings)
        private, certificate = re.findall(r"= (.*)", settings)
        shutil.copy(key.pem, tree / private)
        (tree / certificate).write_bytes(key.der)
        downloads.save(tree / f"sys/firmware/efi/efivars/MokListRT-{SHIM}",
                       b"\6\0\0\0" + key.signature_list)
        with open(tree / f"boot/config-{tree.kernel}", "a") as config:
            config.write("CONFIG_MODULE_SIG_FORCE=y\n")
        assert "module-unsigned" in errors(type_in(tree, "gpumod status", 1))

        type_in(tree, page.take("sudo gpumod setup"), 3)
        assert tree.output(["modinfo", "-k", tree.kernel, "-F", "signer", "nvidia"]) == "Our key\n"
        assert_ready_for_the_boot(type_in(tree, "gpumod status", 1))


def test_containers() -> None:
    """There is a spec only while a driver is loaded, which takes a guest."""
    in_a_guest = "vm/test_containers.py::test_containers_follow_the_driver"
    with reading("containers", {
        "sudo gpumod setup": in_a_guest,
        "sudo podman run --rm --device nvidia.com/gpu=all docker.io/library/debian nvidia-smi":
            f"{REGISTRY}; with an image of its own, {in_a_guest}",
        "gpumod status": "vm/test_containers.py::test_status_names_what_podman_refuses",
        "gpumod cdi": "vm/test_containers.py::test_nvidia_smi_and_libcuda_load",
        "gpumod cdi ld-cache": MENTION,
        "make install": MENTION,
    }) as page:
        assert len(page.in_blocks) == 2


@pytest.mark.full
def test_cuda(tree: rig.Tree, tmp_path: Path) -> None:
    def toolkit() -> str:
        return type_in(tree, 'readlink -f "$CUDA_HOME"').strip()

    with reading("cuda", {
        "~/venv/bin/pip install torch": REGISTRY,
        "~/venv/bin/python -c 'import torch; ...": REAL_GPU,
        "gpumod env --format fish | source":
            "cli/test_env.py::test_evaluating_twice_adds_nothing_twice",
    }) as page:
        assert NO_REAL_LIBCUDA in type_in(tree, page.take("gpumod status --deep"), 1)
        type_in(tree, page.take("sudo apt-get install python3-venv"))
        type_in(tree, page.take("python3 -m venv ~/venv"))
        assert type_in(tree, "~/venv/bin/pip --version").startswith("pip ")
        (site,) = (tree / HOME).glob("venv/lib/python*/site-packages")
        place(site, {"torch/version.py": "__version__ = '2.9.0'\ncuda = '13.0'\n",
                     "nvidia/cu13/lib/libcudart.so.13": ""})
        check = page.take("gpumod status --python ~/venv")
        assert "[framework-mismatch]" in type_in(tree, check, 1)

        offer_too(tree, [NEW])
        type_in(tree, page.take("sudo gpumod setup --driver BRANCH").replace("BRANCH", "580"), 3)
        assert "[framework-mismatch]" not in type_in(tree, check, 1)

        offer_toolkits(tree, {f"cuda-toolkit-{name}": (f"{name.replace('-', '.')}.1", "dpkg")
                              for name in ("12-4", "12-8", "13-0")})
        for wish, release in (("", "13.0"), (" 12", "12.8"), (" 12.4", "12.4")):
            type_in(tree, page.take(f"sudo gpumod setup --cuda{wish}"), 3)
            assert toolkit() == f"/usr/local/cuda-{release}"

        adding = page.take("sudo gpumod setup --add ...")
        cudnn, nccl = re.findall(r"--add (\S+)", adding)
        give(tree, {cudnn: downloads.tar(downloads.cudnn_files("9.1.0", "12.4"), "xz"),
                    nccl: downloads.nccl_archive(tmp_path, "2.21.5", "12.4").read_bytes()})
        type_in(tree, adding, 3)
        assert all(re.search(rf"{name} .*/cuda.*/lib64/", tree.output(["ldconfig", "-p"]))
                   for name in ("libcudnn.so.9", "libnccl.so.2"))

        assert "CUDA_HOME=" in type_in(tree, page.take("gpumod env"))
        evaluating = page.take('eval "$(gpumod env)"')
        assert "/cuda" in type_in(tree, f"{evaluating}; printenv LD_LIBRARY_PATH")


def note_systemctls_calls(tree: rig.Tree) -> None:
    """Without a running systemd, only its arguments show whether it would reload."""
    tree.output("mv /usr/bin/systemctl /usr/local/lib")
    write_script(tree / "usr/bin/systemctl",
                 'echo "$@" >>/var/tmp/systemctl; exec /usr/local/lib/systemctl "$@"')


def assert_timer_is_on_without_a_reload(tree: rig.Tree) -> None:
    calls = (tree / "var/tmp/systemctl").read_text().splitlines()
    enabling = [call for call in calls if re.search(r"(^| )enable .*gpumod-metrics", call)]
    assert enabling and all("--no-reload" in call for call in enabling)
    assert (tree / TIMER_LINK).is_symlink()


def enable_the_timer(tree: rig.Tree, page: Page) -> None:
    """All but its start, for which a chroot has no systemd."""
    said = type_in(tree, page.take("sudo systemctl enable ..."), 1)
    assert "has not been booted with systemd" in said
    assert_timer_is_on_without_a_reload(tree)


@pytest.mark.full
def test_fleets(deb: Path, tmp_path: Path) -> None:
    def roll_out() -> str:
        done = host.run(["unshare", "--net", "sh", "-c", page.take("ansible-playbook ...")],
                        cwd=tmp_path, env={**host.CLEAN_ENVIRONMENT, "HOME": str(tmp_path),
                                           "ANSIBLE_PIPELINING": "1", "ANSIBLE_REMOTE_TMP": "/tmp",
                                           "SYSTEMD_OFFLINE": "1"})
        print(done.stdout, done.stderr)
        assert "hush" not in done.check().stdout
        return done.stdout

    with reading("fleets", {"gpumod rollout": MENTION}) as page, \
            machine_with(OLD, gpu=False) as tree, with_proc(Fleet([tree], deb, tmp_path)):
        # A chroot shares the host's kernel, so nothing in it may be able to reboot.
        (tree / "sbin/shutdown").unlink()
        tree.install_packages("python3-apt")
        note_systemctls_calls(tree)
        (tmp_path / "hosts.json").rename(tmp_path / "hosts")
        (tmp_path / "contrib").symlink_to(CONTRIB)
        (tmp_path / "build").symlink_to(deb.parent)
        place(tmp_path, {"group_vars/gpu.json": json.dumps({
            "gpumod_labels": True,
            "gpumod_settings": {"repository_mirror": "https://me:hush@127.0.0.1/cuda"}})})
        roll_out()
        assert_driver(tree, OLD)
        settings = tree / "etc/gpumod/gpumod.conf"
        assert "hush" in settings.read_text() and settings.stat().st_mode & 0o777 == 0o600
        assert FEATURES in (tree / "etc/default/gpumod-metrics").read_text()
        assert_timer_is_on_without_a_reload(tree)
        assert " changed=0 " in roll_out()

        for command in ("gpumod setup --json", "gpumod upgrade --json"):
            said = type_in(tree, f"sudo {page.take(command)} --gpu {rig.A10} 2>/dev/null")
            assert json.loads(said)["changed"] is False
        (tree / TIMER_LINK).unlink()
        enable_the_timer(tree, page)


@pytest.mark.full
def test_kubernetes(tree: rig.Tree) -> None:
    with reading("kubernetes", {
        "ansible-playbook ...": "needs a cluster; ship/test_cluster_rollout.py::test_kubernetes",
        "node-problem-detector ...":
            "needs a cluster; its rule is in ship/test_examples.py::test_node_problem_detector",
        "gpumod status --deep": MENTION,
    }) as page:
        brief = type_in(tree, page.take("gpumod status --brief"), 1)
        assert re.fullmatch(r"error module-not-loaded: .*\n", brief) and len(brief) <= 81
        labels = type_in(tree, page.take("gpumod status --labels"), 1)
        assert "gpumod.feature.node.kubernetes.io/branch=570\n" in labels
        assert all(f"\n{label}=" in f"\n{labels}"
                   for label in re.findall(r"(gpumod\S+):", page.shown[-1]))

        note_systemctls_calls(tree)
        (tree / FEATURES).mkdir(parents=True)
        type_in(tree, page.take("echo FEATURES_DIR=..."))
        enable_the_timer(tree, page)
        tree.output(f"""{AS_IMAGE}; set -a
                        . /etc/default/gpumod-metrics; /usr/lib/gpumod/write-metrics /tmp""")
        assert (tree / FEATURES / "gpumod").read_text().endswith(labels)


def runfile(version: str) -> bytes:
    """Made up, around the source of the small driver."""
    folder = payload.small(version).folder
    source = {str(path.relative_to(folder)): path.read_bytes()
              for path in folder.glob("kernel*/**/*") if path.is_file()}
    return downloads.nvidia_makeself(downloads.tar({**downloads.driver_files(version), **source}))


@pytest.mark.full
def test_air_gapped() -> None:
    carried = {f"NVIDIA-Linux-x86_64-{NEWEST}.run": runfile(NEWEST)}
    with reading("air-gapped") as page:
        with machine_with(gpu=False) as outside:
            modules = outside / f"usr/lib/modules/{outside.kernel}/updates/gpumod/nvidia.ko"
            install(outside)
            give(outside, carried)
            type_in(outside, page.take("sudo gpumod build ..."))
            assert modules.exists()
            said = type_in(outside, page.take("gpumod cache export modules.bundle"))
            (digest,) = re.findall(r"\b[0-9a-f]{64}\b", said)
            carried["modules.bundle"] = (outside / HOME / "modules.bundle").read_bytes()
            type_in(outside, page.take("sudo gpumod rollback"))
            assert not modules.exists() and NEWEST in type_in(outside, "gpumod cache list")

        with machine_with(original=rig.base_tree()) as inside:
            inside.output("rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*; apt-get update")
            install(inside)
            give(inside, carried)
            type_in(inside, page.take("sudo gpumod cache import ...").replace("DIGEST", digest))
            type_in(inside, page.take("sudo gpumod setup --driver ..."), 3)
            assert_driver(inside, NEWEST)
            assert "gcc" not in installed(inside)
            status = type_in(inside, page.take("gpumod status"), 1)
            assert_ready_for_the_boot(status)
            assert "[headers-missing, next boot]" in status


@pytest.mark.full
def test_install(deb: Path) -> None:
    getting, packages = "ship/test_getting.py::", "ship/test_packages.py::"
    checksums = f"{getting}test_dist_has_checksums_and_asks_for_no_newer_glibc"
    portable = f"{packages}test_the_portable_program_needs_only_glibc"
    from_a_clone = f"{packages}test_setup_from_a_clone"
    with reading("install", {
        "make deb": "ship/conftest.py::deb",
        "make rpm": f"{packages}test_the_rpm_and_its_scripts",
        "make check": f"{packages}test_a_distributions_build_runs_the_tests",
        "make dist": checksums,
        "sha256sum --check --ignore-missing SHA256SUMS": checksums,
        "sudo apt-get install ./gpumod_*.deb":
            f"{getting}test_the_distributed_deb_needs_no_compiler_or_library",
        "make portable": portable,
        "./gpumod status --root /mnt": portable,
        "make portable-source": "needs a mirror that still has each static library's source",
        "sudo make install": from_a_clone,
        "make uninstall": from_a_clone,
        "gpumod boot": MENTION,
        "gpumod hook packages-changing": MENTION,
    }) as page, machine_with(OLD) as tree:
        give(tree, {f"build/{deb.name}": deb.read_bytes()})
        before = witness.content(tree, "/usr/lib/modules", "/etc/modprobe.d")
        type_in(tree, page.take("sudo apt install ./build/gpumod_*.deb"))
        type_in(tree, f"sudo {page.take('gpumod setup')}", 3)

        said = type_in(tree, page.take("sudo gpumod revert --remove-packages --dry-run"))
        assert "libnvidia-compute-570-server" in said
        assert_driver(tree, OLD)
        type_in(tree, page.take("sudo gpumod revert --remove-packages"))
        type_in(tree, page.take("sudo apt-get purge gpumod"))
        assert [name for name in installed(tree) if re.search("nvidia|gpumod", name)] == []
        assert witness.content(tree, "/usr/lib/modules", "/etc/modprobe.d") == before
        assert not (tree / "var/lib/gpumod").exists()


@pytest.mark.full
@pytest.mark.parametrize("target", ["deb", "rpm"])
def test_a_package_has_the_whole_manual(target: str, tmp_path: Path) -> None:
    unpack = {"deb": 'dpkg-deb --extract "$0" .', "rpm": 'rpm2cpio "$0" | cpio --extract -d'}
    host.output("sh", "-c", unpack[target], quick_start.package(target), cwd=tmp_path)
    (folder,) = tmp_path.glob("usr/share/doc/gpumod*")
    assert_manual_is_whole(folder)
