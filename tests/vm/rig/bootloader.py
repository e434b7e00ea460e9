"""GRUB for a disk image, put in place without a block device."""
import contextlib
import shutil
from pathlib import Path

from . import cache, host
from .mounts import mounted
from .tree import Tree

SECTOR = 512
BOOT_CODE_SIZE = 440
# Programs that ask a block device, for which files/ has scripts that know the answers.
ANSWERS = {"grub-probe": "usr/sbin", "grub-mkrelpath": "usr/bin"}
SIGNED_PACKAGES = ("shim-signed", "grub-efi-amd64-signed", "mokutil")
SIGNED_PROGRAMS = {
    "BOOTX64.EFI": "usr/lib/shim/shimx64.efi.signed",
    "mmx64.efi": "usr/lib/shim/mmx64.efi.signed",
    "grubx64.efi": "usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed",
}


def write_menu(tree: Tree, boot_uuid: str, root_uuid: str) -> None:
    """Has the tree's own grub-mkconfig write grub.cfg, as it would in the guest."""
    with contextlib.ExitStack() as stack:
        for program, folder in ANSWERS.items():
            stack.enter_context(mounted(tree / folder / program, "--bind", cache.FILES / program))
        # The root is named by UUID only if udev's link for it exists.
        (tree / "dev/disk/by-uuid").mkdir(parents=True)
        (tree / "dev/disk/by-uuid" / root_uuid).touch()
        stack.callback(shutil.rmtree, tree / "dev/disk")
        tree.output(["env", f"BOOT_UUID={boot_uuid}", f"ROOT_UUID={root_uuid}", "update-grub"])
    tree.output(["grub-editenv", "/boot/grub/grubenv", "create"])


def install_for_bios(tree: Tree, image: Path) -> None:
    """What grub-install does: boot code in the MBR, and the core image in the gap behind it."""
    modules = tree / "boot/grub/i386-pc"
    shutil.copytree(tree / "usr/lib/grub/i386-pc", modules, dirs_exist_ok=True)
    tree.output(["grub-mkimage", "--format=i386-pc", "--prefix=(,msdos1)/grub",
                 "--output=/boot/grub/i386-pc/core.img", "biosdisk", "part_msdos", "ext2"])
    with open(image, "r+b") as disk:
        disk.write((modules / "boot.img").read_bytes()[:BOOT_CODE_SIZE])
        disk.seek(SECTOR)
        disk.write((modules / "core.img").read_bytes())


def install_for_secure_boot(tree: Tree, partition: str, boot_uuid: str) -> None:
    """Puts Debian's signed shim and GRUB on a FAT partition, named as mtools names one."""
    tree.install_packages(*SIGNED_PACKAGES)
    host.output("mmd", "-i", partition, "::EFI", "::EFI/BOOT", "::EFI/debian")
    for name, source in SIGNED_PROGRAMS.items():
        host.output("mcopy", "-i", partition, tree / source, f"::EFI/BOOT/{name}")
    host.output("mcopy", "-i", partition, "-", "::EFI/debian/grub.cfg",
                stdin=f"search.fs_uuid {boot_uuid} root\n"
                      "set prefix=($root)/grub\n"
                      "configfile $prefix/grub.cfg\n")
