"""`make demo`: a stock Debian guest goes from nouveau to NVIDIA's driver, and stays there."""
import sys

import rig
import systems
import witness
from product import install


def show(guest: rig.Guest, command: str, exit_code: int) -> None:
    print(f"\nroot@guest:~# {command}", flush=True)
    result = guest.run(f"LC_ALL=C.UTF-8 {command} 2>&1", timeout=1800)
    print(result.stdout, end="", flush=True)
    if result.returncode != exit_code:
        sys.exit(f"The demo failed: that exited {result.returncode}, not {exit_code}.")


def main() -> None:
    print("Making a Debian 12 guest and compiling NVIDIA's driver for it. Both are kept for the\n"
          "next run. The guest's GPU is a stand-in that the real drivers take for an A10.")
    disk = rig.disk_from("stock", systems.stock_tree())
    print("Booting...", flush=True)
    with rig.Guest(disk) as guest:
        install(guest)
        show(guest, "gpumod status", 1)
        show(guest, "gpumod setup", 0)
        show(guest, "gpumod status", 0)
        print("\nRebooting...", flush=True)
        guest.reboot()
        systems.await_hotplug(guest)
        show(guest, "gpumod status", 0)
        show(guest, "ls -ld /dev/nvidia*", 0)
        witness.assert_driver_runs(guest, systems.CURRENT)
        witness.assert_nouveau_never_loaded(guest)


if __name__ == "__main__":
    main()
