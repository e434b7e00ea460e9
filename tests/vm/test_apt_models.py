"""The real apt, dpkg and DKMS on models of Ubuntu's and NVIDIA's repositories, in chroots."""
import contextlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

import pytest

import rig
import witness
from models import apt, apt_nvidia, apt_ubuntu, dnf_base
from models.apt_debs import Deb, offer, pool
from models.apt_ubuntu import Series
from models.payload import small
from product import gpumod, install
from rig.tree import AS_IMAGE

OLD, UPDATE, NEXT = "590.44.01", "590.48.01", "595.58.03"
A10, B200 = ("--gpu", rig.A10), ("--gpu", "10de:2901")
BOOT_FOLDERS = ("/etc", "/boot", "/usr/lib/modules")
DIST_UPGRADE = ("apt-get", "dist-upgrade", "--yes", "--no-install-recommends")


def server(version: str) -> Path:
    return apt_ubuntu.packages(Series(small(version)))


def desktop(version: str) -> Path:
    return apt_ubuntu.packages(Series(small(version), server=False))


@dataclass(frozen=True)
class Model:
    packages: Callable[[str], Path]
    ubuntu: bool

    def moved(self, old: str, new: str) -> list[Path]:
        """The repository once a newer branch has come."""
        if self.packages is server:
            return [apt_ubuntu.transitional(Series(small(old)), Series(small(new))), server(new)]
        return [self.packages(old), self.packages(new)]


UBUNTU = Model(server, True)
NVIDIA_FOR_UBUNTU = Model(lambda version: apt_nvidia.for_ubuntu(small(version)), True)
NVIDIA_FOR_DEBIAN = Model(lambda version: apt_nvidia.for_debian(small(version)), False)
every_model = pytest.mark.parametrize("model", [
    pytest.param(UBUNTU, id="ubuntu"), pytest.param(NVIDIA_FOR_UBUNTU, id="nvidia-for-ubuntu"),
    pytest.param(NVIDIA_FOR_DEBIAN, id="nvidia-for-debian")])


@contextlib.contextmanager
def machine(model: Model, *pools: Path, tools: bool = True) -> Iterator[rig.Tree]:
    with rig.copy_of(apt.equipped_tree() if tools else apt.debian_tree()) as tree:
        if model.ubuntu:
            apt.as_ubuntu(tree)
        if model is not UBUNTU:
            (tree / apt_nvidia.PRIORITY[0]).write_text(apt_nvidia.PRIORITY[1])
        install(tree)
        offer(tree, "driver", *pools)
        yield tree


def installed(tree: rig.Tree) -> dict[str, str]:
    listing = tree.output(["dpkg-query", "-W", "-f", "${db:Status-Abbrev}${Package} ${Version}\n"])
    return {line.split()[1]: line.split()[2] for line in listing.splitlines() if line[0] != "r"}


def assert_driver(tree: rig.Tree, version: str, release: str = "") -> None:
    """Module and libraries are of one version, and dpkg has nothing left to do."""
    module = tree.output(["modinfo", "-k", release or tree.kernel, "-F", "version", "nvidia"])
    assert module == f"{version}\n"
    assert (tree / "usr/lib/x86_64-linux-gnu/libcuda.so.1").readlink().name.endswith(version)
    assert tree.output(["dpkg", "--audit"]) == ""


def say(tree: rig.Tree, *command: str) -> str:
    done = tree.run(command).check()
    return done.stdout + done.stderr


def add_pci(tree: rig.Tree, slot: int, device: int, kind: int) -> None:
    folder = tree / f"sys/bus/pci/devices/0000:00:{slot:02x}.0"
    folder.mkdir(parents=True)
    for name, value in {"vendor": 0x10de, "device": device, "class": kind}.items():
        (folder / name).write_text(f"{value:#06x}\n")


def enforce_signatures(tree: rig.Tree) -> None:
    # The rig keeps dpkg from unpacking most modules.
    (tree / "etc/dpkg/dpkg.cfg.d/signed-modules").write_text("path-include=*/kernel/nvidia-*\n")
    with open(tree / f"boot/config-{tree.kernel}", "a") as config:
        config.write("CONFIG_MODULE_SIG_FORCE=y\n")
    for name, text in {"sys/module/module/parameters/sig_enforce": "Y",
                       "proc/sys/kernel/osrelease": tree.kernel}.items():
        (tree / name).parent.mkdir(parents=True)
        (tree / name).write_text(f"{text}\n")


def test_the_open_server_series_is_set_up_under_the_name_in_its_dkms_conf() -> None:
    with machine(UBUNTU, server(OLD), tools=False) as tree:
        planned = gpumod(tree, "setup", "--dry-run", *A10).expect(0)
        named = {package["name"]: package for step in planned["steps"]
                 for package in step["packages"]}
        assert named["nvidia-dkms-590-server-open"]["version"] == f"{OLD}-{apt_ubuntu.REVISION}"
        assert "/srv/model/" in named["nvidia-dkms-590-server-open"]["origin"]

        assert gpumod(tree, "setup", *A10).expect(0).steps == planned.steps
        assert_driver(tree, OLD)
        assert tree.output(["dkms", "status"]) == f"nvidia/{OLD}: added\n"
        assert {"patch", "nvidia-compute-utils-590-server"} <= set(installed(tree))
        assert "libnvidia-cfg.so.1" in tree.output(["ldconfig", "-p"])
        assert witness.image_blacklists_nouveau(tree, tree.kernel)
        assert "Not updating initramfs" in (tree / "var/log/gpumod/packages.log").read_text()
        assert "GPUMOD" not in (tree / "etc/initramfs-tools/update-initramfs.conf").read_text()


@pytest.mark.full
@every_model
def test_from_fresh_through_upgrades_and_back(model: Model) -> None:
    with machine(model, model.packages(OLD), tools=False) as tree:
        fresh = installed(tree)
        assert not {"g++", "patch", "xz-utils"} & set(fresh)
        gpumod(tree, "setup", *A10).expect(0)
        assert_driver(tree, OLD)
        before = witness.content(tree, *BOOT_FOLDERS)
        assert gpumod(tree, "setup", *A10).expect(0).steps == []
        assert witness.content(tree, *BOOT_FOLDERS) == before

        other = rig.older_kernel()
        tree.install_packages(f"linux-image-{other}", f"linux-headers-{other}")
        assert_driver(tree, OLD, other)

        offer(tree, "driver", model.packages(UPDATE))
        tree.output(DIST_UPGRADE)
        assert_driver(tree, UPDATE)
        assert_driver(tree, UPDATE, other)

        offer(tree, "driver", model.packages(UPDATE), model.packages(NEXT))
        updated = installed(tree)
        gpumod(tree, "setup", "--driver", "595", *A10).expect(0)
        assert_driver(tree, NEXT)
        gpumod(tree, "rollback").expect(0)
        assert_driver(tree, UPDATE)
        assert installed(tree) == updated

        gpumod(tree, "revert", "--remove-packages").expect(0)
        # That one came with apt's upgrade, under a name that gpumod never installed.
        assert {name for name in installed(tree) if "nvidia" in name or "cuda" in name} <= {
            f"nvidia-firmware-590-server-{UPDATE}"}
        assert "blacklist nouveau" not in tree.output(["modprobe", "-c"])
        assert not list((tree / "usr/lib/modules").rglob("nvidia*.ko"))


@pytest.mark.full
@every_model
def test_the_module_follows_packages_that_change_their_branch(model: Model) -> None:
    with machine(model, model.packages(UPDATE)) as tree:
        gpumod(tree, "setup", *A10).expect(0)
        offer(tree, "driver", *model.moved(UPDATE, NEXT))
        assert f"moved from branch 590 to driver {NEXT} open" in say(tree, *DIST_UPGRADE)
        assert_driver(tree, NEXT)
        assert "branch = 595" in (tree / "etc/gpumod/gpumod.conf").read_text()
        assert gpumod(tree, "setup", *A10).expect(0).steps == []


@pytest.mark.full
@every_model
def test_a_branch_that_was_asked_for_is_held_until_another_is(model: Model) -> None:
    with machine(model, model.packages(OLD)) as tree:
        gpumod(tree, "setup", "--driver", "590", *A10).expect(0)
        offer(tree, "driver", model.packages(UPDATE))
        tree.output(DIST_UPGRADE)
        offer(tree, "driver", *model.moved(UPDATE, NEXT))
        tree.output(DIST_UPGRADE)
        assert_driver(tree, UPDATE)

        gpumod(tree, "setup", "--driver", "595", "--no-way-back", *A10).expect(0)
        tree.output(DIST_UPGRADE)
        assert_driver(tree, NEXT)


@pytest.mark.full
def test_a_gpu_is_held_on_its_last_branch_and_brought_back_to_it() -> None:
    model, last = NVIDIA_FOR_DEBIAN, "580.95.05"
    with machine(model, *model.moved(last, NEXT)) as tree:
        add_pci(tree, 4, 0x1bb3, 0x030200)
        gpumod(tree, "setup").expect(3)
        tree.output(DIST_UPGRADE)
        assert_driver(tree, last)

        tree.output("rm /etc/apt/preferences.d/*gpumod")
        assert "needs branch 580 or older" in say(tree, *DIST_UPGRADE)
        gpumod(tree, "setup").expect(3)
        assert_driver(tree, last)


@pytest.mark.full
def test_pins_and_holds_of_the_administrator_are_obeyed() -> None:
    model, newest = NVIDIA_FOR_DEBIAN, "615.10.01"
    with machine(model, *model.moved(NEXT, newest)) as tree:
        tree.install_packages("nvidia-driver-pinning-595")
        gpumod(tree, "setup", *A10).expect(0)
        assert_driver(tree, NEXT)
        assert "apt's preferences pin" in gpumod(tree, "setup", "--driver", "615").expect(1).said

        tree.output("dpkg --purge nvidia-driver-pinning-595; apt-mark hold libcuda1")
        assert "holds libcuda1" in gpumod(tree, "setup", "--driver", "615").expect(1).said
        assert_driver(tree, NEXT)


@pytest.mark.full
def test_an_hgx_machine_gets_the_series_that_has_a_fabric_manager() -> None:
    with machine(UBUNTU, server(OLD), desktop(UPDATE)) as tree:
        add_pci(tree, 4, 0x2330, 0x030200)
        gpumod(tree, "setup").expect(3)
        assert_driver(tree, UPDATE)

        add_pci(tree, 5, 0x22a3, 0x068000)
        gpumod(tree, "setup").expect(3)
        assert_driver(tree, OLD)
        assert {"nvidia-fabricmanager-590", "nvidia-utils-590-server"} <= set(installed(tree))
        assert gpumod(tree, "setup").steps == []


@pytest.mark.full
def test_a_b200_board_gets_nvlsm_and_keeps_imex_across_branches() -> None:
    def imex(name: str, version: str) -> Deb:
        return Deb(name, f"{version}-1", files={"/usr/bin/nvidia-imex": "#!/bin/sh\n"})

    nvlsm = Deb("nvlsm", "2025.10.14-1", files={"/opt/nvidia/nvlsm/sbin/nvlsm": "#!/bin/sh\n"})
    fabric = pool("fabric", [nvlsm, imex("nvidia-imex-590", OLD), imex("nvidia-imex", NEXT)],
                  *apt_nvidia.PUBLISHER)
    with machine(NVIDIA_FOR_DEBIAN, fabric, *NVIDIA_FOR_DEBIAN.moved(OLD, NEXT)) as tree:
        add_pci(tree, 4, 0x2901, 0x030200)
        add_pci(tree, 5, 0x1021, 0x020700)
        (tree / "sys/bus/pci/devices/0000:00:05.0/vendor").write_text("0x15b3\n")
        (tree / "sys/bus/pci/devices/0000:00:05.0/vpd").write_text("SMDL=SW_MNG")
        tree.install_packages("nvidia-imex-590")
        gpumod(tree, "setup", "--driver", "590").expect(3)
        assert {"nvlsm", "nvidia-fabricmanager", "nvidia-imex-590"} <= set(installed(tree))

        gpumod(tree, "setup", "--driver", "595").expect(3)
        packages = installed(tree)
        assert packages["nvidia-imex"] == packages["nvidia-fabricmanager"] == f"{NEXT}-1"
        assert "nvlsm" in packages and "nvidia-imex-590" not in packages
        assert gpumod(tree, "setup").steps == []


@pytest.mark.full
def test_secure_boot_takes_signed_modules_and_gets_the_next_kernels_too() -> None:
    series, later = Series(small(OLD)), rig.newer_kernel()
    signed = apt_ubuntu.prebuilt(series, rig.kernel_release(apt.debian_tree()))
    with machine(UBUNTU, server(OLD), server(NEXT), signed) as tree:
        enforce_signatures(tree)
        assert "build" not in gpumod(tree, "setup", *A10).expect(0).steps
        assert_driver(tree, OLD)
        assert gpumod(tree, "setup", *A10).expect(0).steps == []

        offer(tree, "driver", server(OLD), apt_ubuntu.prebuilt(series, later))
        tree.output(DIST_UPGRADE)
        assert_driver(tree, OLD, later)


@pytest.mark.full
def test_a_metapackage_that_would_add_a_kernel_is_left_out() -> None:
    series = Series(small(OLD))
    signed = (apt_ubuntu.prebuilt(series, rig.kernel_release(apt.debian_tree()), newest=False),
              apt_ubuntu.prebuilt(series, rig.newer_kernel()))
    with machine(UBUNTU, server(OLD), *signed) as tree:
        enforce_signatures(tree)
        assert "would bring a newer kernel" in gpumod(tree, "setup", *A10).expect(0).said
        assert len(list((tree / "boot").glob("vmlinuz-*"))) == 1


@pytest.mark.full
def test_an_old_image_is_told_how_to_get_the_newest_signed_modules() -> None:
    ended, kernel = "535.309.01", rig.kernel_release(apt.debian_tree())
    pools = (server(ended), apt_ubuntu.prebuilt(Series(small(ended)), kernel, newest=False),
             server(NEXT), apt_ubuntu.prebuilt(Series(small(NEXT)), rig.newer_kernel()))
    with machine(UBUNTU, *pools) as tree:
        enforce_signatures(tree)
        for gpu in (A10, B200):
            error = gpumod(tree, "setup", *gpu).expect(1)["error"]
            assert f"{NEXT} open are for the newer kernel {rig.newer_kernel()}" in error["message"]
        assert not any("nvidia" in name for name in installed(tree))

        tree.output(error["fix"].partition(" &&")[0].replace("sudo apt-get", "apt-get --yes"))
        assert gpumod(tree, "setup", *B200).expect(1)["error"]["fix"].startswith("sudo reboot")
        (tree / "proc/sys/kernel/osrelease").write_text(f"{rig.newer_kernel()}\n")
        assert "build" not in gpumod(tree, "setup", *B200).expect(0).steps
        assert_driver(tree, NEXT, rig.newer_kernel())


@pytest.mark.full
@pytest.mark.parametrize("model", [NVIDIA_FOR_UBUNTU, NVIDIA_FOR_DEBIAN], ids=["ubuntu", "debian"])
def test_the_transitional_packages_of_620_are_no_proprietary_driver(model: Model) -> None:
    with machine(model, model.packages(NEXT), model.packages("620.10.01")) as tree:
        said = gpumod(tree, "setup", "--driver", "620", "--flavour", "proprietary", *A10)
        assert "no proprietary flavour" in said.expect(1).said


@pytest.mark.full
def test_a_version_that_dkms_already_keeps_is_held_too() -> None:
    model = NVIDIA_FOR_DEBIAN
    with machine(model, model.packages(OLD)) as tree:
        tree.install_packages("nvidia-kernel-dkms", "nvidia-driver-cuda")
        offer(tree, "driver", model.packages(OLD), model.packages(UPDATE))
        assert "nvidia" in tree.output(["apt-get", "--simulate", "upgrade"])
        # The second time, the version is pinned and not held, as 0.2.0 left it.
        for arguments in (("--driver", OLD), ()):
            tree.output("rm -f /etc/apt/preferences.d/*gpumod")
            assert "build" not in gpumod(tree, "setup", *arguments, *A10).expect(0).steps
            assert "nvidia" not in tree.output(["apt-get", "--simulate", "dist-upgrade"])
            assert gpumod(tree, "setup", *A10).expect(0).steps == []


@pytest.mark.full
def test_the_first_setup_brings_the_module_that_the_driver_depends_on() -> None:
    kernel = rig.kernel_release(apt.debian_tree())
    extra = Deb(f"linux-modules-extra-{kernel}", "1", scripts={"postinst": f"depmod {kernel}"},
                files={f"/lib/modules/{kernel}/more/needed.ko": dnf_base.empty_module("needed")})
    with machine(UBUNTU, server(NEXT), pool("extra", [extra]), tools=False) as tree:
        tree.install_files(small(NEXT).folder / "git-tree", "/root/source")
        with open(tree / "root/source/kernel-open/nvidia/nv.c", "a") as source:
            source.write('__attribute__((section(".modinfo"))) char needs[] = "depends=needed";')
        done = gpumod(tree, "setup", "--driver", "/root/source", *A10).expect(0)
        assert done.steps.count("install-tools") == 2 and extra.name in installed(tree)


@pytest.mark.full
def test_a_machine_that_boots_a_unified_image_is_set_up_without_a_new_one() -> None:
    with machine(UBUNTU, server(NEXT)) as tree:
        tree.output("rm -rf /boot/grub; echo layout=uki >/etc/kernel/install.conf")
        before = witness.content(tree, "/boot")
        assert "initramfs" not in gpumod(tree, "setup", *A10).expect(0).steps
        assert_driver(tree, NEXT)
        assert witness.content(tree, "/boot") == before


@pytest.mark.full
def test_a_setup_in_a_chroot_ends_with_one_thing_to_do() -> None:
    with machine(UBUNTU, server(NEXT)) as tree:
        add_pci(tree, 4, 0x2236, 0x030200)
        done = tree.run(f"{AS_IMAGE}; gpumod setup")
        assert done.returncode == 3 and "Next, reboot" in done.stdout, done.stdout
        assert re.findall("Fix: (.*)", done.stdout) == ["reboot"]


@pytest.mark.full
def test_what_cannot_work_is_refused_before_any_change() -> None:
    with machine(UBUNTU, server("550.163.01"), server("620.10.01")) as tree:
        tree.install_files(small(NEXT).folder / "kernel-open", "/root/source")
        before = witness.content(tree, *BOOT_FOLDERS), installed(tree)
        for arguments, cause in {
            ("--driver", "620", "--flavour", "proprietary", *A10): "no proprietary flavour",
            ("--driver", "550", *B200): "needs branch 570",
            ("--driver", "/root/source", *A10): f"libraries and firmware of driver {NEXT}",
        }.items():
            assert cause in gpumod(tree, "setup", "--dry-run", *arguments).expect(1).said
            assert cause in gpumod(tree, "setup", *arguments).expect(1).said

        offer(tree, "driver", server("550.163.01"))
        assert "B200" in gpumod(tree, "setup", "--dry-run", *B200).expect(1).said
        tree.output("touch -d '1 month ago' /var/lib/apt/lists/partial")
        assert "too old to tell" in gpumod(tree, "setup", "--dry-run", *B200).expect(0).said
        assert "needs branch 570" in gpumod(tree, "setup", *B200).expect(1).said

        tree.output("printf '#!/bin/sh\\ntouch /ran\\n' >/usr/bin/nvidia-uninstall;"
                    "chmod +x /usr/bin/nvidia-uninstall")
        assert "--purge-conflicts" in gpumod(tree, "setup", *A10).expect(1).said
        assert not (tree / "ran").exists()
        changed = witness.content(tree, *BOOT_FOLDERS) ^ before[0]
        assert all("driver.list" in line for line in changed) and installed(tree) == before[1]


@pytest.mark.full
def test_a_kernel_that_the_driver_fails_for_is_compiled_once() -> None:
    with machine(UBUNTU, server(OLD)) as tree:
        gpumod(tree, "setup", *A10).expect(0)
        later = rig.newer_kernel()
        tree.output(f"""sed -i '1i $(shell echo >>/attempts)$(error too new)' \
                        /usr/src/nvidia-{OLD}/Makefile""")
        tree.install_packages(f"linux-image-{later}", f"linux-headers-{later}")
        tree.install_packages("strace")
        assert (tree / "attempts").read_text() == "\n"
        assert "too new" in gpumod(tree, "setup", "--dry-run", *A10).expect(1).said


BYSTANDER = Deb("bystander", "1", scripts={"postinst": """
    /usr/sbin/update-initramfs -u
    answer=0; [ ! -e /usr/sbin/policy-rc.d ] || /usr/sbin/policy-rc.d bystander start || answer=$?
    echo $answer >/bystander-policy"""})


def image_has(tree: rig.Tree, name: str) -> bool:
    return name in tree.output(["lsinitramfs", f"/boot/initrd.img-{tree.kernel}"])


@pytest.mark.full
def test_finishing_someone_elses_dpkg_run_holds_nothing_back() -> None:
    with machine(UBUNTU, server(OLD), pool("bystander", [BYSTANDER])) as tree:
        gpumod(tree, "setup", *A10).expect(0)
        tree.output("""rm /usr/sbin/policy-rc.d; touch /etc/modprobe.d/bystander.conf
                       dpkg --unpack /srv/model/debs-bystander-*/*.deb
                       sed -i 's/"done"/"open"/' /var/lib/gpumod/journal/*/run.json""")
        assert "finish-packages" in gpumod(tree, "setup", *A10).expect(0).steps
        assert image_has(tree, "bystander.conf")
        assert (tree / "bystander-policy").read_text() == "0\n"


@pytest.mark.full
def test_a_crash_inside_dpkg_leaves_nothing_switched_off() -> None:
    with machine(UBUNTU, server(OLD), pool("bystander", [BYSTANDER])) as tree:
        conf = tree / "etc/initramfs-tools/update-initramfs.conf"
        stock = conf.read_text()
        (tree / "usr/sbin/policy-rc.d").unlink()
        # It keeps what a crash at this moment would leave, and asks the policy as a script would.
        (tree / "etc/apt/apt.conf.d/00crash").write_text("""DPkg::Post-Invoke {
            "tar cf /left.tar /usr/sbin/policy-rc.d /etc/initramfs-tools/update-initramfs.conf \
/var/cache/gpumod/work/deferred-packages || :";
            "for unit in nvidia-persistenced.service ssh.service; do \
/usr/sbin/policy-rc.d $unit start; echo $?; done >/answers"; };""")
        gpumod(tree, "setup", *A10).expect(0)
        assert (tree / "answers").read_text().split() == ["101", "0"]
        assert conf.read_text() == stock and not (tree / "usr/sbin/policy-rc.d").exists()

        tree.output("rm /etc/apt/apt.conf.d/00crash; tar xf /left.tar -C /;"
                    "touch /etc/modprobe.d/bystander.conf; policy-rc.d nvidia-persistenced start")
        assert conf.read_text() != stock
        tree.install_packages("bystander")
        assert image_has(tree, "bystander.conf")
        assert (tree / "bystander-policy").read_text() == "0\n"

        gpumod(tree, "revert", "--remove-packages").expect(0)
        assert conf.read_text() == stock and not (tree / "usr/sbin/policy-rc.d").exists()


@pytest.mark.full
def test_back_to_a_branch_whose_packages_have_become_transitional() -> None:
    with machine(UBUNTU, server(OLD)) as tree:
        gpumod(tree, "setup", *A10).expect(0)
        offer(tree, "driver", server(OLD), *UBUNTU.moved(OLD, NEXT))
        tree.output(DIST_UPGRADE)
        assert_driver(tree, NEXT)
        gpumod(tree, "setup", "--driver", "590", *A10).expect(0)
        assert_driver(tree, OLD)
        gpumod(tree, "rollback").expect(0)
        assert_driver(tree, NEXT)
        gpumod(tree, "revert", "--remove-packages").expect(0)
