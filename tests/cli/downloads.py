"""Made-up runfiles, archives of cuDNN and NCCL, and installs by nvidia-installer."""
import hashlib
import io
import subprocess
import tarfile
from pathlib import Path
from typing import Mapping, NamedTuple, Optional, Union

import formats
from machine import LIBDIR, VERSION, Machine
from stack import fields, shared_library


class Link(NamedTuple):
    target: str
    kind: bytes = tarfile.SYMTYPE


Members = Mapping[str, Union[formats.Content, Link]]


def tar(members: Members, method: str = "gz") -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, Link):
                member.linkname, member.type = content
                archive.addfile(member)
            else:
                member.size = len(formats.as_bytes(content))
                archive.addfile(member, io.BytesIO(formats.as_bytes(content)))
    return formats.compress(packed.getvalue(), method)


def cksum(content: bytes) -> int:
    return int(subprocess.check_output(["cksum"], input=content).split()[0])


def nvidia_makeself(archive: bytes, script: str = "exit 1") -> bytes:
    """NVIDIA's layout: sums over all but three lines, and a decompressor before the archive."""
    summed = f"skip=8\nskip_decompress=7\n{script}\n".encode() + b"\x7fELF\0\0\n" + archive
    sums = f"CRCsum={cksum(summed)}\nMD5={hashlib.md5(summed).hexdigest()}\n"
    return b"#! /bin/sh\n" + sums.encode() + summed


def driver_files(version: str = VERSION, *more: str) -> dict[str, formats.Content]:
    """`more` are further lines of the manifest."""
    lines = [
        f"libcuda.so.{version} 0755 CUDA_LIB NATIVE / MODULE:gpgpu",
        f"libcuda.so.1 0000 CUDA_SYMLINK NATIVE / libcuda.so.{version} MODULE:gpgpu",
        f"./32/libcuda.so.{version} 0755 CUDA_LIB COMPAT32 / MODULE:gpgpu",
        f"libnvidia-ml.so.{version} 0755 UTILITY_LIB NATIVE MODULE:nvml",
        f"libnvidia-ml.so.1 0000 UTILITY_LIB_SYMLINK NATIVE libnvidia-ml.so.{version} MODULE:nvml",
        "nvidia-smi 0755 UTILITY_BINARY MODULE:nvml",
        "nvidia-modprobe 4755 NVIDIA_MODPROBE /usr/bin MODULE:installer",
        "nvidia-uninstall 0000 UTILITY_BIN_SYMLINK nvidia-installer MODULE:installer",
        "firmware/gsp_ga10x.bin 0444 FIRMWARE INHERIT_PATH_DEPTH:1 MODULE:resman",
        f"libGLX_nvidia.so.{version} 0755 OPENGL_LIB NATIVE MODULE:opengl",
        f"libGLX_nvidia.so.0 0000 OPENGL_SYMLINK NATIVE libGLX_nvidia.so.{version} MODULE:opengl",
        "libGL.so.1.7.0 0755 GLX_CLIENT_LIB NATIVE GLVND MODULE:opengl",
        "nvidia_drv.so 0755 XMODULE_SHARED_LIB drivers/ MODULE:xdriver",
        *more]
    files: dict[str, formats.Content] = {
        ".manifest": f"Made-up driver\n{version}\n" + "-\n" * 6 + "\n".join(lines) + "\n"}
    for name, _, kind, *_ in map(str.split, lines):
        if name.endswith(f".so.{version}"):
            files[name] = shared_library(Path(name).name.replace(version, "1").replace(
                "nvidia.so.1", "nvidia.so.0"))
        elif "SYMLINK" not in kind:
            files[name] = f"{name} {version}"
    for folder, licence in (("kernel", "NVIDIA"), ("kernel-open", "Dual MIT/GPL")):
        files[f"{folder}/Makefile"] = "modules:\n"
        files[f"{folder}/Kbuild"] = f'EXTRA_CFLAGS += -DNV_VERSION_STRING=\\"{version}\\"\n'
        files[f"{folder}/nvidia/nv.c"] = f'MODULE_LICENSE("{licence}");\n'
    return files


def save(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def driver_runfile(folder: Path, version: str = VERSION, *more: str, method: str = "xz") -> Path:
    return save(folder / f"NVIDIA-Linux-x86_64-{version}.run",
                nvidia_makeself(tar(driver_files(version, *more), method)))


def cuda_runfile(folder: Path, driver: Optional[str] = VERSION, inside: str = "builds") -> Path:
    """Packed by the real makeself."""
    save(folder / "content" / inside / "toolkit", b"nvcc")
    if driver:
        driver_runfile(folder / "content" / inside, driver)
    subprocess.run(["makeself", "--quiet", folder / "content", folder / "cuda.run", "CUDA", "true"],
                   check=True, capture_output=True)
    return folder / "cuda.run"


def cudnn_files(version: str, cuda: str) -> dict[str, Union[formats.Content, Link]]:
    major, minor, patch = fields(version)
    soname = f"libcudnn.so.{major}"
    number = fields(cuda)[0] * 1000 + fields(cuda)[1] * 10
    return {
        "cuda/include/cudnn.h": f"#define CUDNN_MAJOR {major}\n#define CUDNN_MINOR {minor}\n"
                                f"#define CUDNN_PATCHLEVEL {patch}\n",
        "cuda/lib64/libcudnn.so": Link(soname),
        f"cuda/lib64/{soname}": Link(f"libcudnn.so.{version}"),
        f"cuda/lib64/libcudnn.so.{version}": shared_library(
            soname, source=f"long cudnnGetCudartVersion(void) {{ return {number}; }}")}


def cudnn_archive(folder: Path, version: str, cuda: str) -> Path:
    return save(folder / f"cudnn-{version}.tgz", tar(cudnn_files(version, cuda)))


def nccl_library(version: str, cuda: str) -> bytes:
    return shared_library("libnccl.so.2",
                          source=f'const char banner[] = "NCCL version {version}+cuda{cuda}";')


def nccl_archive(folder: Path, version: str, cuda: str) -> Path:
    return save(folder / f"nccl-{version}.txz", tar({
        "nccl/include/nccl.h": "",
        "nccl/lib/libnccl.so.2": Link(f"libnccl.so.{version}"),
        f"nccl/lib/libnccl.so.{version}": nccl_library(version, cuda)}, "xz"))


def installer_crc(content: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1 ^ (0x04C11DB7 if crc >> 31 else 0)) & 0xFFFFFFFF
    return crc


def run_installer(machine: Machine, version: str) -> None:
    """What nvidia-installer leaves: its libGL in the place of Mesa's, and a log of that."""
    mesa, nvidia = f"{LIBDIR}/libGL.so.1.2.0", f"{LIBDIR}/libGL.so.{version}"
    soname, content = f"{LIBDIR}/libGL.so.1", shared_library("libGL.so.1")
    crc = installer_crc(content)
    machine.write("/var/lib/nvidia/100", content)
    machine.add_library("libGL.so.1", Path(nvidia).name, content=content)
    machine.write("/usr/bin/nvidia-settings", "changed since")
    machine.write("/var/lib/nvidia/log", "\n".join([
        f"1.0-{version.replace('.', '')} ({version})", "Made-up driver",
        f"100: {mesa}", f"{crc} 100644 0 0", f"2: {soname}", Path(mesa).name, "120777 0 0",
        f"1: {nvidia}", f"{crc}", f"0: {soname}", Path(nvidia).name,
        "1: /usr/bin/nvidia-settings", f"{installer_crc(b'as installed')}", ""]), 0o600)
