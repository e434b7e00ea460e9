"""The model of NVIDIA's repository for RHEL, with the real dnf 4 and dnf5, in chroots."""
import shutil
from pathlib import Path
from typing import Callable, Iterator, Optional

import pytest

import product
import rig
from models import dnf_nvidia, dnf_signed, payload
from models.dnf import (KERNEL, NEXT_KERNEL, NVIDIA, bootable_tree, chroot_tree,
                        nvidia_repository, publish, repository)
from models.dnf_base import RUNNING_KERNEL_FILE, Kernel
from models.dnf_hosts import Dnf
from models.dnf_rpms import Link, Package, Stream, make_repository, place
from product import Outcome, gpumod
from rig.tree import AS_IMAGE
from signed_mirror import Key, new_key

# The first one's open package has another DKMS name than the second's.
OLD, PATCHED, NEWER = "570.124.06", "570.172.08", "580.65.06"
A10 = ("--gpu", "10de:2236")
RELEASED = rig.PROJECT / "tests/cli/released"

pytestmark = pytest.mark.full


class Machine:
    """What its own rpm, dnf and modinfo show. Only `setup` asks gpumod."""

    def __init__(self, tree: rig.Tree, dnf: Dnf) -> None:
        self.tree, self.has_streams = tree, dnf is Dnf.DNF4

    def setup(self, *arguments: str) -> Outcome:
        return gpumod(self.tree, "setup", *A10, *arguments)

    def dnf(self, arguments: str) -> str:
        result = self.tree.run(f"{AS_IMAGE}; dnf --assumeyes {arguments} 2>&1")
        print(f"$ dnf {arguments}\n{result.stdout}")
        return result.check().stdout

    def offer(self, *versions: str, name: str = NVIDIA, options: tuple[str, ...] = ()) -> None:
        source = nvidia_repository([*map(payload.small, versions)], self.has_streams)
        publish(self.tree, name, source, *options)

    def packages(self, pattern: str = "*") -> set[str]:
        return set(self.tree.output(["rpm", "-qa", "--qf", "%{nvr}\n", pattern]).split())

    def stream(self) -> str:
        file = self.tree / "etc/dnf/modules.d/nvidia-driver.module"
        return file.read_text().partition("stream=")[2].split("\n")[0] if file.exists() else ""

    def assert_driver(self, version: str, release: str = KERNEL.release) -> None:
        tied = self.packages("*nvidia*") - self.packages("nvidia-modprobe")
        assert {name.split("-")[-2] for name in tied} == {version}
        assert (self.tree / "usr/lib64/libcuda.so.1").readlink().name == f"libcuda.so.{version}"
        assert self.tree.output(f"modinfo -k {release} -F version nvidia") == f"{version}\n"
        assert gpumod(self.tree, "status").expect(0)["safe_to_reboot"]

    def builders(self) -> set[str]:
        """The folders that hold a module: gpumod's own, and DKMS's "extra"."""
        return {path.parent.name for path in (self.tree / "usr/lib/modules").rglob("nvidia.ko*")}


@pytest.fixture(params=Dnf, ids=lambda dnf: dnf.name.lower())
def machine(request: pytest.FixtureRequest) -> Iterator[Machine]:
    fresh = chroot_tree(request.param, [payload.small(OLD), payload.small(NEWER)])
    with rig.copy_of(fresh) as tree:
        product.install(tree)
        yield Machine(tree, request.param)


def test_setup_and_upgrades_by_dnf(machine: Machine) -> None:
    machine.offer(OLD)
    kernels = machine.packages("kernel-core")
    assert machine.tree.run("command -v g++ || command -v xz").stdout == ""
    machine.setup().expect(0)
    machine.assert_driver(OLD)
    assert machine.packages("kernel-core") == kernels
    assert machine.packages("kernel-devel-matched") == {"kernel-devel-matched-5.14.0-427.el9"}
    assert "blacklist nova_core" in machine.tree.output(f"modprobe -S {KERNEL.release} -c")
    assert not machine.setup().expect(0)["changed"]

    machine.dnf("upgrade")
    machine.assert_driver(OLD, NEXT_KERNEL.release)
    assert machine.builders() == {"gpumod"}
    (machine.tree / RUNNING_KERNEL_FILE).write_text(NEXT_KERNEL.release)

    machine.offer(OLD, PATCHED)
    machine.dnf("upgrade")
    machine.assert_driver(PATCHED, NEXT_KERNEL.release)

    machine.offer(OLD, PATCHED, NEWER)
    if machine.has_streams:
        machine.dnf("module reset nvidia-driver")
        machine.dnf("module enable nvidia-driver:open-dkms")
    machine.dnf("upgrade")
    machine.assert_driver(NEWER, NEXT_KERNEL.release)
    assert machine.builders() == {"gpumod"}
    assert not machine.setup().expect(0)["changed"]


def test_drivers_lists_the_offers_and_upgrade_keeps_the_branch(machine: Machine) -> None:
    machine.setup("--driver", "570").expect(0)
    machine.offer(OLD, PATCHED, NEWER)
    listed = gpumod(machine.tree, "drivers").expect(0)["drivers"]
    assert [(offer["version"], offer["installed"]) for offer in listed
            if offer["flavour"] == "open"] == [(NEWER, False), (PATCHED, False), (OLD, True)]

    gpumod(machine.tree, "upgrade", *A10).expect(0)
    machine.assert_driver(PATCHED)
    assert not gpumod(machine.tree, "upgrade", *A10).expect(0)["changed"]
    gpumod(machine.tree, "rollback").expect(0)
    machine.assert_driver(OLD)


def test_a_change_of_branch_rollback_and_revert(machine: Machine) -> None:
    fresh = machine.packages()
    machine.setup("--driver", "570", "--flavour", "proprietary").expect(0)
    machine.assert_driver(OLD)
    assert machine.stream() == "570-dkms" * machine.has_streams
    if machine.has_streams:
        machine.dnf("module reset nvidia-driver")
        machine.dnf("module enable nvidia-driver:latest-dkms")
    before = machine.packages("*nvidia*")

    machine.setup("--driver", "580", "--flavour", "open").expect(0)
    machine.assert_driver(NEWER)
    assert machine.packages("kmod-*") == {f"{dnf_nvidia.OPEN}-{NEWER}-1.el9"}
    assert machine.stream() == "580-open" * machine.has_streams

    gpumod(machine.tree, "rollback").expect(0)
    machine.assert_driver(OLD)
    assert machine.packages("*nvidia*") == before
    assert machine.stream() == "latest-dkms" * machine.has_streams

    gpumod(machine.tree, "revert", "--remove-packages")
    assert machine.packages() == fresh and machine.stream() == ""
    assert machine.tree.run("grep -rl 'by gpumod' /etc; ls /var/lib/gpumod/dnf*").stdout == ""


@pytest.mark.parametrize("asked, reached", [("570", PATCHED), (OLD, OLD)])
def test_what_was_asked_for_holds(machine: Machine, asked: str, reached: str) -> None:
    if machine.has_streams:
        machine.dnf("module enable nvidia-driver:open-dkms")
    machine.setup("--driver", asked).expect(0)
    # dnf5 then writes the file of locks anew, in its own way.
    machine.dnf("versionlock add make")
    machine.offer(OLD, PATCHED, NEWER)
    others = [Package("nvidia-container-toolkit", "1.17.8"),
              Package("nvidia-gpu-firmware", "20250311")]
    publish(machine.tree, "others", repository("others", others))
    machine.dnf("upgrade --exclude='kernel*'")
    machine.assert_driver(reached)
    machine.dnf(f"install {' '.join(package.name for package in others)}")
    machine.dnf(f"remove {' '.join(package.name for package in others)}")

    machine.setup("--driver", "580").expect(0)
    machine.assert_driver(NEWER)
    assert "make" in machine.dnf("versionlock list")


@pytest.mark.parametrize("released", sorted(folder.parent for folder in RELEASED.glob("*/dnf4")),
                         ids=lambda folder: folder.name)
def test_the_hold_and_the_streams_that_a_release_stored(machine: Machine, released: Path) -> None:
    machine.setup("--driver", "570", "--flavour", "proprietary").expect(0)
    machine.tree.install_files(released / ("dnf4" if machine.has_streams else "dnf5"))
    machine.offer(OLD, PATCHED, NEWER)
    if machine.has_streams:
        machine.dnf("module reset nvidia-driver")
        machine.dnf("module enable nvidia-driver:latest-dkms")
    machine.dnf("upgrade --exclude='kernel*'")
    machine.assert_driver(PATCHED)
    gpumod(machine.tree, "revert", "--remove-packages")
    assert not machine.packages("*nvidia*") and machine.stream() == ""


def planned(machine: Machine, *arguments: str) -> set[str]:
    steps = machine.setup("--dry-run", *arguments).expect(0)["steps"]
    return {version for version in (OLD, PATCHED, NEWER) for step in steps
            if version in step["summary"]}


def test_priorities_and_streams_yield_only_to_a_request(machine: Machine) -> None:
    assert planned(machine) == {NEWER}
    machine.offer(PATCHED, name="vetted", options=("priority=10",))
    assert planned(machine) == {PATCHED}
    assert "vetted" in str(machine.setup("--dry-run")["steps"])
    assert planned(machine, "--driver", "580") == {NEWER}
    if machine.has_streams:
        (machine.tree / "etc/yum.repos.d/vetted.repo").unlink()
        machine.dnf("module enable nvidia-driver:570-open")
        assert planned(machine) == {OLD}
        assert planned(machine, "--driver", "580") == {NEWER}


def test_excludes_and_locks_yield_to_nothing(machine: Machine) -> None:
    def assert_newer_is_barred(reason: str) -> None:
        assert planned(machine) == {OLD}
        refusal = machine.setup("--driver", "580").expect(1)
        assert reason in refusal.said and not machine.packages("*nvidia*")

    machine.offer(OLD, NEWER, options=("excludepkgs=*nvidia*-3:580*",))
    assert_newer_is_barred("exclude")
    machine.offer(OLD, NEWER)
    for verb, version in (("add", OLD), ("exclude", NEWER)):
        machine.dnf(f"versionlock {verb} nvidia-kmod-common-3:{version}-1.el9")
        assert_newer_is_barred("versionlock")
        machine.dnf("versionlock clear")
    machine.setup("--driver", "580").expect(0)
    machine.assert_driver(NEWER)


def test_other_modules_streams_and_excluded_packages_stay_hidden(machine: Machine) -> None:
    modular, excluded = Package("ocl-icd", "9"), Package("opencl-filesystem", "9")
    publish(machine.tree, "appstream",
            repository("appstream", [modular, excluded], [Stream("opencl", "9", [modular])]))
    settings = machine.tree / "etc/dnf/dnf.conf"
    place(machine.tree.path,
          {"/etc/dnf/dnf.conf": f"{settings.read_text()}excludepkgs=opencl-filesystem-9\n"})
    machine.setup().expect(0)
    assert {"ocl-icd-2.2.13-1.el9", "opencl-filesystem-1.0-1.el9"} <= machine.packages()


def offer_checked(machine: Machine, folder: Path, signer: Optional[Key], trusted: Key,
                  *versions: str) -> None:
    """With gpgcheck=1, and a key that rpm does not have yet."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(nvidia_repository([*map(payload.small, versions)], streams=False), folder,
                    ignore=shutil.ignore_patterns("repodata"))
    if signer:
        signer.sign_rpms(*folder.glob("*.rpm"))
    make_repository(folder, [])
    place(machine.tree.path, {"/etc/model.key": trusted.public})
    publish(machine.tree, NVIDIA, folder)
    file = machine.tree / f"etc/yum.repos.d/{NVIDIA}.repo"
    file.write_text(file.read_text().replace("gpgcheck=0",
                                             "gpgcheck=1\ngpgkey=file:///etc/model.key"))


def kept_of_packages(machine: Machine) -> list[Path]:
    return [path for folder in ("var/lib/gpumod", "var/cache/gpumod")
            for pattern in ("*.rpm", "Kbuild", "*.ko")
            for path in (machine.tree / folder).rglob(pattern)]


def test_nothing_is_built_from_an_rpm_that_dnf_would_refuse(machine: Machine,
                                                            tmp_path: Path) -> None:
    with new_key() as key, new_key() as other:
        for signer in (None, other):
            offer_checked(machine, tmp_path / "rpms", signer, key, NEWER)
            refusal = machine.setup().expect(1)
            assert f"{dnf_nvidia.OPEN}-{NEWER}-1.el9.noarch.rpm from {NVIDIA} has no signature" \
                in refusal["error"]["message"]
            assert "build" not in refusal.steps and not kept_of_packages(machine)
        gpumod(machine.tree, "build").expect(1)
        assert not machine.builders()

        machine.tree.output("rpm -qa 'gpg-pubkey*' | xargs -r rpm --erase")
        offer_checked(machine, tmp_path / "rpms", key, key, NEWER)
        machine.setup().expect(0)
        machine.assert_driver(NEWER)


def test_rpms_own_demand_for_signatures_counts_too(machine: Machine) -> None:
    machine.dnf("install gcc-c++ make xz kernel-devel-5.14.0-427.el9")
    place(machine.tree.path, {"/etc/rpm/macros": "%_dbpath /var/lib/rpm\n%_pkgverify_level all\n"})
    outcome = machine.setup()
    # dnf5 lifts the demand for a repository with gpgcheck=0, and dnf 4 does not.
    by_dnf = machine.tree.run(["dnf", "--assumeyes", "--setopt=tsflags=test", "install",
                               f"kernel-devel-{NEXT_KERNEL.release}"])
    assert ("build" in outcome.steps) == (by_dnf.returncode == 0)
    assert outcome.code == 0 or not kept_of_packages(machine)


def test_an_rpm_that_dnf_would_refuse_is_no_way_back(machine: Machine, tmp_path: Path) -> None:
    machine.setup("--driver", "570").expect(0)
    with new_key() as key:
        offer_checked(machine, tmp_path / "rpms", None, key, OLD)
    machine.offer(NEWER, name="newer")
    said = machine.setup("--driver", "580").expect(1).said
    assert "no way back" in said and "has no signature" in said
    assert not list((machine.tree / "var/lib/gpumod").rglob("*.rpm"))
    machine.assert_driver(OLD)


every_signer = pytest.mark.parametrize("signed", [dnf_signed.of_red_hat, dnf_signed.of_almalinux])
Signed = Callable[[payload.Payload, Kernel], Path]


@every_signer
def test_signed_modules_need_no_compiler_and_no_epel(machine: Machine, signed: Signed) -> None:
    (machine.tree / "etc/yum.repos.d/epel.repo").unlink()
    publish(machine.tree, NVIDIA, signed(payload.small(NEWER), NEXT_KERNEL))
    said = machine.setup().expect(1).said
    assert signed is dnf_signed.of_almalinux or "sudo dnf install 'kernel-5.14.0-503.el*'" in said
    fresh = machine.packages()

    publish(machine.tree, NVIDIA, signed(payload.small(NEWER), KERNEL))
    assert "build" not in machine.setup().expect(0).steps
    machine.assert_driver(NEWER)
    assert not machine.packages("gcc") and not machine.packages("*dkms")
    assert not machine.setup().expect(0)["changed"]
    gpumod(machine.tree, "revert", "--remove-packages")
    assert machine.packages() == fresh


@every_signer
def test_secure_boot_prefers_signed_modules_to_a_newer_source(machine: Machine,
                                                              signed: Signed) -> None:
    publish(machine.tree, "signed", signed(payload.small(OLD), KERNEL))
    assert planned(machine) == {NEWER}
    place(machine.tree.path, {"/sys/module/module/parameters/sig_enforce": "Y\n",
                              "/proc/sys/kernel/osrelease": f"{KERNEL.release}\n"})
    assert "build" not in machine.setup().expect(0).steps
    assert machine.builders() == {"nvidia"}
    assert machine.tree.output(f"modinfo -k {KERNEL.release} -F version nvidia") == f"{OLD}\n"


def test_a_dry_run_names_all_that_the_run_installs(machine: Machine) -> None:
    def tools(outcome: Outcome) -> list[str]:
        return [step["summary"] for step in outcome["steps"] if step["id"] == "install-tools"]

    foretold = tools(machine.setup("--dry-run").expect(0))
    machine.dnf("clean all")
    place(machine.tree.path, {f"/srv/model/compute/cuda/{NVIDIA}": Link(f"../../{NVIDIA}")})
    file = machine.tree / f"etc/yum.repos.d/{NVIDIA}.repo"
    file.write_text(file.read_text().replace("/srv/model/", "/srv/model/compute/cuda/"))
    assert foretold == tools(machine.setup("--dry-run").expect(0))
    assert foretold == tools(machine.setup().expect(0))


def test_a_real_driver_is_built_for_a_real_kernel() -> None:
    real = payload.real(550)
    with rig.copy_of(bootable_tree([real])) as tree:
        product.add_settings(tree, "modules = headless")
        machine = Machine(tree, Dnf.DNF4)
        machine.setup().expect(0)
        machine.assert_driver(real.version, tree.kernel)
        assert machine.builders() == {"gpumod"} and machine.stream() == "550-dkms"
        assert tree.output(f"modinfo -k {tree.kernel} -F depends nvidia-uvm") == "nvidia\n"
