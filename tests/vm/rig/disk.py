"""Bootable disks made from trees."""
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import bootloader, cache, firmware, host
from .base import REPOSITORY_MOUNT
from .mounts import mounted
from .repository import LABEL, repository
from .tree import NO_DAEMONS_FILE, Tree, copy_of

MIB = 1 << 20


@dataclass(frozen=True)
class Partition:
    start_mib: int
    size_mib: int
    type: str
    uuid: str


BOOT = Partition(1, 160, "83", "b007b007-0000-4000-8000-000000000001")
ROOT = Partition(161, 4096, "83", "40074007-0000-4000-8000-000000000002")
ESP = Partition(4257, 32, "ef", "E5B0-0003")

# Each costs boot time, or could wake up in the middle of a test.
MASKED_UNITS = """
    apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer
    systemd-tmpfiles-clean.timer e2scrub_reap.service getty-static.service getty@tty1.service
    dev-hugepages.mount dev-mqueue.mount sys-fs-fuse-connections.mount sys-kernel-config.mount
    sys-kernel-debug.mount sys-kernel-tracing.mount proc-sys-fs-binfmt_misc.automount
    modprobe@.service systemd-binfmt.service systemd-firstboot.service systemd-pstore.service
    systemd-journal-flush.service systemd-random-seed.service systemd-sysusers.service
    systemd-update-utmp.service systemd-update-utmp-runlevel.service
""".split()
KEPT_GENERATORS = ("systemd-fstab-generator", "systemd-getty-generator")
MASKED_UDEV_RULES = """
    60-autosuspend 60-cdrom_id 60-evdev 60-fido-id 60-infiniband 60-input-id 60-persistent-alsa
    60-persistent-input 60-persistent-storage-tape 60-persistent-v4l 60-sensor 60-serial 64-btrfs
    70-camera 70-joystick 70-memory 70-mouse 70-power-switch 70-touchpad 75-probe_mtd
    78-sound-card 85-hwclock 96-e2scrub
""".split()
# Together these are a third of mkinitramfs's time.
MASKED_INITRAMFS_HOOKS = ("dmsetup", "fsck", "keymap", "resume", "thermal")


@dataclass(frozen=True)
class Disk:
    """A folder with an image, and perhaps firmware variables or a running system's memory."""
    folder: Path

    @property
    def image(self) -> Path:
        return self.folder / "image"

    @property
    def variables(self) -> Path:
        return self.folder / "variables"

    @property
    def memory(self) -> Path:
        return self.folder / "memory"

    @property
    def secure_boot(self) -> bool:
        return self.variables.exists()

    def overlay(self, folder: Path) -> "Disk":
        """A disk that starts out as this one and keeps its changes in `folder`."""
        with open(self.image, "rb") as image:
            backing_format = "qcow2" if image.read(4) == b"QFI\xfb" else "raw"
        overlay = Disk(folder)
        host.output("qemu-img", "create", "-q", "-f", "qcow2", "-F", backing_format,
                    "-b", self.image, overlay.image)
        if self.secure_boot:
            shutil.copyfile(self.variables, overlay.variables)
        return overlay


def disk_from(name: str, tree: Path, secure_boot: bool = False) -> Disk:
    """A cached disk that boots a cached tree through GRUB, by BIOS or by OVMF and shim."""
    def build(folder: Path) -> None:
        with copy_of(tree) as copy:
            _make_guest(copy, secure_boot)
            _write_disk(copy, Disk(folder), secure_boot)

    ingredients = [Path(__file__), Path(bootloader.__file__),
                   *(cache.FILES / part for part in ("guest", "agent.c", *bootloader.ANSWERS))]
    recipe = (tree, repository(), secure_boot, *map(cache.content_of, ingredients))
    return Disk(cache.artifact(f"{name}-disk", recipe, build))


def _make_guest(tree: Tree, secure_boot: bool) -> None:
    tree.install_files(cache.FILES / "guest")
    agent = tree / "usr/local/libexec/test-agent"
    agent.parent.mkdir(exist_ok=True)
    host.output("gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-o", agent, cache.FILES / "agent.c")
    tree.output(["systemctl", "enable", "test-agent.service"])
    tree.output(["systemd-machine-id-setup"])
    _mask_needless_work(tree)

    (tree / "etc/fstab").write_text(
        f"UUID={ROOT.uuid} / ext4 errors=remount-ro 0 0\n"
        f"UUID={BOOT.uuid} /boot ext4 defaults 0 0\n"
        + (f"UUID={ESP.uuid} /boot/efi vfat umask=0077 0 0\n" if secure_boot else "")
        + f"LABEL={LABEL} /{REPOSITORY_MOUNT} ext4 ro 0 0\n")
    # A power cut must find dpkg as careful as it is on a real machine.
    lean = tree / "etc/dpkg/dpkg.cfg.d/lean"
    lean.write_text(lean.read_text().replace("force-unsafe-io\n", ""))


def _mask_needless_work(tree: Tree) -> None:
    tree.output(["systemctl", "mask", *MASKED_UNITS])
    (tree / "etc/systemd/system-generators").mkdir(exist_ok=True)
    for generator in (tree / "usr/lib/systemd/system-generators").iterdir():
        if generator.name not in KEPT_GENERATORS:
            (tree / f"etc/systemd/system-generators/{generator.name}").symlink_to("/dev/null")
    for rules in MASKED_UDEV_RULES:
        (tree / f"etc/udev/rules.d/{rules}.rules").symlink_to("/dev/null")
    if (tree / "usr/sbin/update-initramfs").exists():
        for hook in MASKED_INITRAMFS_HOOKS:
            (tree / "usr/share/initramfs-tools/hooks" / hook).chmod(0o644)
        # Else the guest's next image would lack tools that its first one has.
        tree.output(["update-initramfs", "-u", "-k", "all"])


def _write_disk(tree: Tree, disk: Disk, secure_boot: bool) -> None:
    partitions = (BOOT, ROOT, ESP) if secure_boot else (BOOT, ROOT)
    with open(disk.image, "wb") as image:
        image.truncate((partitions[-1].start_mib + partitions[-1].size_mib) * MIB)
    host.output("sfdisk", "--no-reread", "--no-tell-kernel", disk.image, stdin="".join(
        f"{part.start_mib}MiB,{part.size_mib}MiB,{part.type}\n" for part in partitions))

    if secure_boot:
        esp = f"{disk.image}@@{ESP.start_mib}M"
        host.output("mformat", "-i", esp, "-T", str(ESP.size_mib * MIB // bootloader.SECTOR),
                    "-h", "64", "-s", "32", "-N", ESP.uuid.replace("-", ""), "::")
        bootloader.install_for_secure_boot(tree, esp, BOOT.uuid)
        (tree / "boot/efi").mkdir()
        shutil.copyfile(firmware.FACTORY_VARIABLES, disk.variables)
    else:
        bootloader.install_for_bios(tree, disk.image)
    bootloader.write_menu(tree, BOOT.uuid, ROOT.uuid)
    (tree / NO_DAEMONS_FILE).unlink()

    _write_file_system(disk.image, BOOT, tree / "boot")
    shutil.rmtree(tree / "boot")
    (tree / "boot").mkdir(mode=0o755)
    # A plain bind mount leaves out the repository, which is mounted inside the tree.
    with tempfile.TemporaryDirectory(dir=cache.folder("scratch")) as alone, \
            mounted(Path(alone), "--bind", tree.path):
        _write_file_system(disk.image, ROOT, Path(alone))


def _write_file_system(image: Path, partition: Partition, content: Path) -> None:
    host.output("mke2fs", "-q", "-F", "-t", "ext4", "-b", "4096", "-U", partition.uuid,
                "-E", f"offset={partition.start_mib * MIB},nodiscard,assume_storage_prezeroed=1",
                "-d", content, image, f"{partition.size_mib}M")
