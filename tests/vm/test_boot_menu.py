"""The next boot, from a menu that the real grub-mkconfig wrote. This needs no guest."""
import json
import shutil

import rig
from rig import bootloader, host

OLDER = "5.10.0-9-amd64"
BOOT_UUID, ROOT_UUID = "b007", "7007"


def next_kernel(tree: rig.Tree) -> str:
    status = host.run([rig.PROJECT / "build/gpumod", "status", "--json", "--root", tree.path])
    return json.loads(status.stdout)["kernel"]["next_boot"]


def test_status_follows_grubs_own_tools() -> None:
    with rig.copy_of(rig.base_tree()) as tree:
        newest = tree.kernel
        shutil.copy(tree / f"boot/vmlinuz-{newest}", tree / f"boot/vmlinuz-{OLDER}")
        (tree / "etc/default/grub.d").mkdir(exist_ok=True)
        (tree / "etc/default/grub.d/saved.cfg").write_text("GRUB_DEFAULT=saved\n")
        bootloader.write_menu(tree, BOOT_UUID, ROOT_UUID)
        assert next_kernel(tree) == newest

        submenu = f"gnulinux-advanced-{ROOT_UUID}"
        titles = f"Advanced options for Debian GNU/Linux>Debian GNU/Linux, with Linux {OLDER}"
        for entry, release in [("1>2", OLDER), ("1>1", newest), (titles, OLDER), ("gone", newest),
                               (f"{submenu}>gnulinux-{OLDER}-advanced-{ROOT_UUID}", OLDER)]:
            tree.output(["grub-set-default", entry])
            assert next_kernel(tree) == release, entry

        tree.output(["grub-editenv", "/boot/grub/grubenv", "set", "next_entry=0"])
        assert next_kernel(tree) == newest
