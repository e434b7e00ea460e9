"""The power fails during setup. The disk's own GRUB must boot it, and setup must then complete."""
import random
import time
from typing import Iterator

import pytest

import rig
import systems
import witness
from product import gpumod, install
from systems import CURRENT

# What setup says as it starts each step, and for about how many seconds the step then runs.
BARE_STEPS = {"Record": 0.5, "Install the modules": 6, "Blacklist": 1, "Make a new": 20,
              "Take nouveau off": 2, "Load nvidia": 4}
PACKAGE_STEP = ("Install nvidia-kernel-dkms", 60)
AFTER_THE_IMAGE = ("Take nouveau off", "Load nvidia")
IN_EVERY_RUN = (3, 4)


def cut_power_during_setup(guest: rig.Guest, step: str, delay: float) -> None:
    guest.start("sync; gpumod setup >/run/setup.log 2>&1")
    guest.output(["sh", "-c", 'until grep -q "^$0" /run/setup.log; do sleep 0.2; done', step])
    time.sleep(delay)
    guest.power_cut()
    print(f"cut {delay:.1f} s after '{step}'")


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=() if seed in IN_EVERY_RUN
                                               else pytest.mark.full) for seed in range(20)])
def test_power_cut(seed: int) -> None:
    with_packages = seed >= 18
    step, seconds = PACKAGE_STEP if with_packages else [*BARE_STEPS.items()][seed % len(BARE_STEPS)]
    delay = random.Random(seed).uniform(0, seconds)

    with systems.guest_of(systems.stock_tree() if with_packages else systems.bare_tree()) as guest:
        cut_power_during_setup(guest, step, delay)
        guest.boot()
        print(guest.output("journalctl -b -o cat -u gpumod-boot"))
        if step in AFTER_THE_IMAGE:
            witness.assert_nouveau_never_loaded(guest)
        assert gpumod(guest, "setup").expect(0).findings == []
        systems.await_hotplug(guest)
        witness.assert_driver_runs(guest, CURRENT)
        assert witness.image_blacklists_nouveau(guest, systems.kernel())
        assert guest.output("dpkg --audit; find /etc /boot /lib/modules -name '*.gpumod-new'") == ""


@pytest.fixture
def tools() -> Iterator[rig.Tree]:
    with rig.copy_of(systems.tree_with("disk-tools", "grub-common", "xfsprogs")) as tree:
        yield tree


@pytest.mark.full
@pytest.mark.parametrize("kind, modules", [
    ("ext4", []), ("xfs", ["crypto/crc32c_generic.ko", "lib/libcrc32c.ko", "fs/xfs/xfs.ko"])])
def test_grub_reads_the_new_image_at_once(tools: rig.Tree, kind: str, modules: list[str]) -> None:
    """GRUB replays no journal, so the image must be in its final place when its step ends."""
    release = systems.kernel()
    tools.output(f"truncate --size=400M /tmp/disk; mkfs.{kind} -q /tmp/disk")
    drive = ["-drive", f"if=none,id=boot,format=raw,cache=unsafe,file={tools / 'tmp/disk'}",
             "-device", "virtio-blk-pci,drive=boot,serial=boot"]
    with rig.Guest(rig.disk_from("bare", systems.bare_tree()), qemu_options=drive) as guest:
        install(guest)
        for module in modules:
            source = rig.unpruned_tree() / f"lib/modules/{release}/kernel/{module}"
            guest.write("/root/module.ko", source.read_bytes())
            guest.run(["insmod", "/root/module.ko"])  # some are loaded already
        guest.output("""mount /dev/disk/by-id/virtio-boot /mnt; cp -a /boot/. /mnt
                        umount /mnt /boot; mount /dev/disk/by-id/virtio-boot /boot""")
        cut_power_during_setup(guest, AFTER_THE_IMAGE[0], 0)
    assert not witness.image_blacklists_nouveau(tools, release)
    tools.output(f"grub-fstest /tmp/disk cp /initrd.img-{release} /boot/initrd.img-{release}")
    assert witness.image_blacklists_nouveau(tools, release)
