"""The same promise with the models, under each real package manager, in chroots."""
import shutil
from typing import Iterator

import pytest

import product
import rig
import test_apt_models as apt_models
from clients import failures_during, pretend_loaded
from models import payload
from models.apt_debs import offer
from models.dnf import KERNEL, chroot_tree, publish, repository
from models.dnf_base import Kernel, kernel_packages
from models.dnf_hosts import Dnf
from product import gpumod
from rig import bootloader
from rig.tree import AS_IMAGE
from test_apt_models import A10, NEXT, OLD, UBUNTU, UPDATE, assert_driver, server
from test_dnf import NEWER, PATCHED, Machine
from test_dnf import OLD as OLD_RPM

DIST_UPGRADE = " ".join(apt_models.DIST_UPGRADE)
DNF_GUARD = "/etc/dnf/libdnf5-plugins/actions.d/gpumod-held-kernel.actions"


def test_ubuntu_over_two_upgrades_a_change_of_branch_and_a_removal() -> None:
    with apt_models.machine(UBUNTU, server(OLD)) as tree:
        gpumod(tree, "setup", *A10).expect(0)
        pretend_loaded(tree, OLD)
        tree.install_packages("strace")
        assert not (tree / "usr/lib/gpumod/kept").exists()
        for version, pools in ((UPDATE, [server(UPDATE)]), (NEXT, UBUNTU.moved(UPDATE, NEXT))):
            offer(tree, "driver", *pools)
            assert failures_during(tree, DIST_UPGRADE) == set()
            assert_driver(tree, version)
        for dry in (["--dry-run"], []):
            refusal = gpumod(tree, "rollback", *dry).expect(1)
            assert refusal["error"]["fix"] == f"sudo gpumod setup --driver {UPDATE}"
        assert failures_during(tree, "apt-get purge --yes '?installed ?name(nvidia)'") == set()


@pytest.mark.full
@pytest.mark.parametrize("keeping", [True, False])
def test_a_bare_dpkg(keeping: bool) -> None:
    with apt_models.machine(UBUNTU, server(OLD)) as tree:
        gpumod(tree, "setup", *A10).expect(0)
        pretend_loaded(tree, OLD)
        offer(tree, "driver", server(UPDATE))
        tree.output("mkdir /tmp/debs; cd /tmp/debs; apt-get download $(apt-get -s dist-upgrade | "
                    "awk '/^Inst/ { print $2 }')")
        if not keeping:
            (tree / "etc/dpkg/dpkg.cfg.d/gpumod").unlink()
        assert bool(failures_during(tree, "dpkg --install /tmp/debs/*.deb")) != keeping
        if keeping:
            assert_driver(tree, UPDATE)


@pytest.mark.full
def test_setup_keeps_the_loaded_driver_with_no_help_from_the_hooks() -> None:
    with apt_models.machine(UBUNTU, server(OLD), server(NEXT)) as tree:
        gpumod(tree, "setup", *A10, "--driver", OLD).expect(0)
        pretend_loaded(tree, OLD)
        tree.output("rm /etc/apt/apt.conf.d/80gpumod /etc/dpkg/dpkg.cfg.d/gpumod")
        # A made-up /sys is no healthy driver, so setup ends with findings.
        change = f"gpumod setup {' '.join(A10)} --driver {NEXT} || :"
        assert failures_during(tree, change) == set()
        assert_driver(tree, NEXT)


@pytest.mark.full
def test_a_build_of_dkms_that_fails_stops_no_package_and_the_kernel_is_held() -> None:
    with apt_models.machine(UBUNTU, server(OLD)) as tree:
        old, good, bad = tree.kernel, rig.older_kernel(), rig.newer_kernel()
        tree.install_packages("nvidia-dkms-590-server-open", "nvidia-utils-590-server")
        bootloader.write_menu(tree, "b007", "7007")
        gpumod(tree, "setup", *A10).expect(0)

        for program, folder in bootloader.ANSWERS.items():
            shutil.copy(rig.cache.FILES / program, tree / folder)
        install = "BOOT_UUID=b007 ROOT_UUID=7007 apt-get install --yes --no-install-recommends"
        tree.output(f"""mkdir -p /dev/disk/by-uuid; touch /dev/disk/by-uuid/7007
            printf 'ifeq ($(KERNEL_UNAME),{bad})\\nCC += -include no-such.h\\nendif\\n' \\
                >>/usr/src/nvidia-{OLD}/Makefile""")
        tree.output(f"{install} linux-image-{bad} linux-headers-{bad}")
        assert tree.output(["dpkg", "--audit"]) == "" and (tree / f"boot/initrd.img-{bad}").exists()
        status = gpumod(tree, "status").expect(0)
        assert status["kernel"]["next_boot"] == old and status["safe_to_reboot"]
        assert "kernel-held" in status.findings

        tree.output(f"{install} linux-image-{good} linux-headers-{good}")
        assert "/dkms/" in tree.output(["modinfo", "-k", good, "-n", "nvidia"])
        offer(tree, "driver", server(UPDATE))
        tree.output(DIST_UPGRADE)
        assert_driver(tree, UPDATE, bad)
        assert "/dkms/" in tree.output(["modinfo", "-k", bad, "-n", "nvidia"])
        assert gpumod(tree, "status").expect(0)["kernel"]["next_boot"] == bad


@pytest.fixture(params=Dnf, ids=lambda dnf: dnf.name.lower())
def rhel(request: pytest.FixtureRequest) -> Iterator[Machine]:
    fresh = chroot_tree(request.param, [payload.small(OLD_RPM), payload.small(NEWER)])
    with rig.copy_of(fresh) as tree:
        product.install(tree)
        machine = Machine(tree, request.param)
        machine.offer(OLD_RPM)
        machine.setup().expect(0)
        pretend_loaded(tree, OLD_RPM)
        yield machine


@pytest.mark.parametrize("rhel", [Dnf.DNF4, pytest.param(Dnf.DNF5, marks=pytest.mark.full)],
                         indirect=True, ids=["dnf4", "dnf5"])
def test_dnf_over_an_upgrade_and_a_removal(rhel: Machine) -> None:
    rhel.offer(OLD_RPM, PATCHED)
    for action in ("upgrade '*nvidia*'", "remove '*nvidia*'"):
        assert failures_during(rhel.tree, f"{AS_IMAGE}; dnf --assumeyes {action}") == set()
        assert not (rhel.tree / f"usr/lib64/libcuda.so.{OLD_RPM}").exists()


@pytest.mark.full
@pytest.mark.parametrize("guarded", [True, False])
def test_installonly_limit_spares_the_held_kernel(rhel: Machine, guarded: bool) -> None:
    later = [Kernel("5.14.0", build) for build in ("601.el9", "602.el9", "603.el9")]
    publish(rhel.tree, "later", repository("later-kernels", [
        package for kernel in later for package in kernel_packages(kernel)]))
    rhel.tree.output("""echo 'source $prefix/custom.cfg' >>/boot/grub2/grub.cfg
                        printf '#!/bin/sh\\nexit 1\\n' >/usr/bin/make""")
    for kernel in later:
        if not guarded and kernel is later[-1]:
            (rhel.tree / DNF_GUARD).unlink()
        rhel.dnf(f"install kernel-{kernel.release}")
    assert ("kernel-core-5.14.0-427.el9" in rhel.packages("kernel-core")) == guarded
    if guarded:
        assert gpumod(rhel.tree, "status")["kernel"]["next_boot"] == KERNEL.release
