"""From nouveau to NVIDIA's driver, in guests."""
import pytest

import rig
import systems
import witness
from product import add_settings, gpumod, install
from systems import CURRENT, EARLIER, LEGACY, guest_of

BOOT_FOLDERS = ("/etc", "/boot", "/usr/lib/modules")
OWN_FOLDERS = ("/var/lib/gpumod", "/var/cache/gpumod", "/var/lib/dpkg")


def test_one_command_takes_a_stock_machine_from_nouveau_to_nvidia() -> None:
    with guest_of(systems.stock_tree()) as guest:
        assert guest.driver_of(guest.cards[0]) == "nouveau"
        assert "nouveau-bound" in gpumod(guest, "status").expect(1).findings
        planned = gpumod(guest, "setup", "--dry-run").expect(0)
        assert guest.driver_of(guest.cards[0]) == "nouveau"

        done = gpumod(guest, "setup").expect(0)
        assert done.steps == planned.steps and done["changed"] and done.findings == []
        witness.assert_driver_runs(guest, CURRENT)
        assert "nouveau" not in witness.loaded_modules(guest)
        assert guest.output(["dkms", "status"]) == f"nvidia-current/{CURRENT}: added\n"
        assert guest.run("dpkg -l | grep -E 'xserver|libgl1|libglx'").stdout == ""

        before = witness.content(guest, *BOOT_FOLDERS, *OWN_FOLDERS)
        again = gpumod(guest, "setup").expect(0)
        assert again.steps == [] and not again["changed"]
        assert witness.content(guest, *BOOT_FOLDERS, *OWN_FOLDERS) == before

        guest.reboot()
        systems.await_hotplug(guest)
        witness.assert_driver_runs(guest, CURRENT)
        witness.assert_nouveau_never_loaded(guest)
        assert gpumod(guest, "status").expect(0)["safe_to_reboot"]
        waiting_for_gpumod = guest.output("systemctl show --value -p Before gpumod-boot")
        assert "getty" not in waiting_for_gpumod and "ssh" not in waiting_for_gpumod


def test_a_bare_source_folder_needs_no_package_and_reverts_byte_for_byte() -> None:
    with guest_of(systems.bare_tree()) as guest:
        guest.write("/etc/modprobe.d/mine.conf", "options nvidia NVreg_DeviceFileMode=0660\n")
        guest.output(": >/etc/apt/sources.list")
        before = witness.content(guest, *BOOT_FOLDERS)
        packages = guest.read("/var/lib/dpkg/status")

        with_card_open = guest.start("exec sleep 1000 </dev/dri/card0")
        held = gpumod(guest, "setup", "--driver", "/root/source").expect(3)
        assert held["waiting_for"] == "busy-gpu"
        assert f"pid {with_card_open.pid}" in held["waiting_because"][0]
        assert guest.driver_of(guest.cards[0]) == "nouveau" and with_card_open.running
        assert witness.image_blacklists_nouveau(guest, systems.kernel())

        with_card_open.kill()
        assert "initramfs" not in gpumod(guest, "setup").expect(0).steps
        witness.assert_driver_runs(guest, CURRENT, mode="660")
        assert guest.read("/var/lib/dpkg/status") == packages

        guest.reboot()
        systems.await_hotplug(guest)
        witness.assert_driver_runs(guest, CURRENT, mode="660")
        witness.assert_nouveau_never_loaded(guest)

        gpumod(guest, "revert").expect(0)
        assert guest.driver_of(guest.cards[0]) == "nouveau"
        assert witness.nodes(guest) == {}
        assert witness.content(guest, *BOOT_FOLDERS) == before


def test_a_k80_is_steered_to_470() -> None:
    modules = systems.built(LEGACY)
    with guest_of(systems.stock_tree(), [rig.K80]) as guest:
        guest.install_files(modules)
        add_settings(guest, systems.HEADLESS)
        gpumod(guest, "setup").expect(0)
        witness.assert_driver_runs(guest, LEGACY)


@pytest.mark.full
def test_the_open_flavour_is_loaded() -> None:
    with guest_of(systems.open_tree()) as guest:
        assert "build" not in gpumod(guest, "setup", "--flavour", "open").expect(0).steps
        witness.assert_driver_runs(guest, EARLIER)
        assert "Open Kernel Module" in guest.output(["cat", "/proc/driver/nvidia/version"])
        assert not gpumod(guest, "setup").expect(0)["changed"]


@pytest.mark.full
def test_a_machine_without_compiler_or_headers_loads_from_a_bundle() -> None:
    with rig.copy_of(systems.stock_tree()) as builder:
        bundle = builder / "modules.bundle"
        digest = gpumod(builder, "cache", "export", str(bundle)).expect(0)["sha256"]
        content = bundle.read_bytes()
    with guest_of(systems.bare_tree()) as guest:
        guest.output("rm -r /var/cache/gpumod /root/source; : >/etc/apt/sources.list")
        guest.write("/root/modules.bundle", content)
        gpumod(guest, "cache", "import", "/root/modules.bundle", "--sha256", digest).expect(0)
        gpumod(guest, "setup").expect(0)
        witness.assert_driver_runs(guest, CURRENT)
        assert guest.run("command -v gcc cc make || ls /usr/src/*").returncode != 0


@pytest.mark.full
def test_a_bad_image_or_a_full_boot_leaves_the_machine_as_it_was() -> None:
    with guest_of(systems.bare_tree()) as guest:
        before = witness.content(guest, *BOOT_FOLDERS)
        guest.write("/usr/local/sbin/mkinitramfs", TRUNCATING_GENERATOR, 0o755)
        assert "initramfs" in gpumod(guest, "setup").expect(1).steps
        assert witness.content(guest, *BOOT_FOLDERS) == before

        guest.run("rm /usr/local/sbin/mkinitramfs; cat /dev/zero >/boot/filler")
        assert "/boot is full" in gpumod(guest, "setup").expect(1).said
        guest.output("rm /boot/filler; umount /boot")
        assert "not mounted" in gpumod(guest, "setup").expect(1).said
        guest.output("mount /boot")
        assert witness.content(guest, *BOOT_FOLDERS) == before
        assert guest.driver_of(guest.cards[0]) == "nouveau"


TRUNCATING_GENERATOR = """#!/bin/sh
/usr/sbin/mkinitramfs "$@"
while [ "$1" != -o ]; do shift; done
truncate -s -100000 "$2"
"""


@pytest.mark.full
def test_a_dracut_machine() -> None:
    with rig.Guest(rig.disk_from("bare-dracut", rig.dracut_tree(systems.bare_tree()))) as guest:
        install(guest)
        guest.write("/etc/dracut.conf.d/zz-host-only.conf", 'hostonly="yes"\n')
        assert "initramfs" in gpumod(guest, "setup").expect(0).steps
        guest.reboot()
        systems.await_hotplug(guest)
        witness.assert_driver_runs(guest, CURRENT)
        witness.assert_nouveau_never_loaded(guest)


@pytest.mark.full
def test_secure_boot_refuses_the_module_until_its_key_is_enrolled() -> None:
    tree = rig.derived_tree("bare-mokutil", systems.bare_tree(), [],
                            lambda tree: tree.install_packages("mokutil"))
    with rig.Guest(rig.disk_from("bare-secure", tree, secure_boot=True)) as guest:
        install(guest)
        unsigned = guest.run("insmod /var/cache/gpumod/modules/*/nvidia.ko")
        assert "Key was rejected" in unsigned.stderr

        assert gpumod(guest, "setup").expect(3)["waiting_for"] == "key-enrolment"
        assert "gpumod" in guest.output(["mokutil", "--list-new"])
        assert guest.output("stat -c %a /var/lib/gpumod/keys/module.key") == "600\n"
        assert guest.driver_of(guest.cards[0]) == "nouveau"
        assert guest.run("grep -r 'blacklist nouveau' /etc/modprobe.d").returncode != 0
        assert "key-not-enrolled" in gpumod(guest, "status").findings

        # The console step, which is the firmware's and not gpumod's.
        guest.output(["mokutil", "--revoke-import"])
        guest.enrol_certificate(guest.read("/var/lib/gpumod/keys/module.der"))
        gpumod(guest, "setup").expect(0)
        witness.assert_driver_runs(guest, CURRENT)
        assert "E" not in guest.output(["cat", "/sys/module/nvidia/taint"])
