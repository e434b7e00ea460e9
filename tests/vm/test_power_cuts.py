"""The power fails during setup. The disk's own GRUB must boot it, and setup must then complete."""
import random
import time

import pytest

import systems
import witness
from product import gpumod
from systems import CURRENT

# What setup says as it starts each step, and for about how many seconds the step then runs.
BARE_STEPS = {"Record": 0.5, "Install the modules": 6, "Blacklist": 1, "Make a new": 20,
              "Take nouveau off": 2, "Load nvidia": 4}
PACKAGE_STEP = ("Install nvidia-kernel-dkms", 60)
IN_EVERY_RUN = (1, 3)


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=() if seed in IN_EVERY_RUN
                                               else pytest.mark.full) for seed in range(20)])
def test_power_cut(seed: int) -> None:
    with_packages = seed >= 18
    step, seconds = PACKAGE_STEP if with_packages else [*BARE_STEPS.items()][seed % len(BARE_STEPS)]
    delay = random.Random(seed).uniform(0, seconds)

    with systems.guest_of(systems.stock_tree() if with_packages else systems.bare_tree()) as guest:
        guest.start("sync; gpumod setup >/run/setup.log 2>&1")
        guest.output(["sh", "-c", 'until grep -q "^$0" /run/setup.log; do sleep 0.2; done',
                      step])
        time.sleep(delay)
        guest.power_cut()
        print(f"cut {delay:.1f} s after '{step}'")

        guest.boot()
        print(guest.output("journalctl -b -o cat -u gpumod-boot"))
        assert gpumod(guest, "setup").expect(0).findings == []
        systems.await_hotplug(guest)
        witness.assert_driver_runs(guest, CURRENT)
        assert witness.image_blacklists_nouveau(guest, systems.kernel())
        assert guest.output("dpkg --audit; find /etc /boot /lib/modules -name '*.gpumod-new'") == ""
