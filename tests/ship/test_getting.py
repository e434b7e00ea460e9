"""Getting gpumod: building a package for oneself, and the packages of `make dist`."""
import contextlib
import json
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Iterator

import pytest

import rig
from machine import REPOSITORY, Machine
from models import dnf, payload
from models.dnf_hosts import Dnf
from models.dnf_rpms import Package, place
from rig import host, mirror
from rig.base import PRUNING_FILE
from rig.tree import overlay_of
from shipping import VERSION, as_image, made, with_network
from test_quick_start import PAGE, commands, follow_with

OLDEST, NEWEST, UNSTABLE = "bullseye", "trixie", "sid"  # the first has OpenSSL 1.1.1
OLDEST_GLIBC = (2, 28)
AS_USER = "setpriv --reuid=builder --regid=builder --init-groups env HOME=/home/builder"
PLUGIN = "usr/lib/python3/dist-packages/dnf-plugins/gpumod.py"


def conda(name: str, *arguments: str) -> Path:
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")

    def create(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=rig.cache.folder("scratch")) as scratch:
            host.output("micromamba", "create", "--yes", "--override-channels", "--always-copy",
                        "--channel=conda-forge", f"--root-prefix={scratch}",
                        f"--prefix={folder}/prefix", *arguments)

    return rig.artifact(name, arguments, create) / "prefix"


def distributed(pattern: str) -> Path:
    return made("dist", f"dist/{pattern}")


@pytest.fixture(params=[OLDEST, UNSTABLE])
def fresh(request: pytest.FixtureRequest) -> Iterator[Path]:
    """The smallest system with make, and a user who may use sudo."""
    suite, packages = request.param, ("make", "sudo", "passwd", "pkg-config", "mount")

    def bootstrap(into: Path) -> None:
        host.output("mmdebstrap", "--mode=root", "--variant=apt", "--dpkgopt=force-unsafe-io",
                    *mirror.bootstrap_options(), f"--include={','.join(packages)}",
                    suite, into, f"deb {mirror.uri(suite)} {suite} main")
        host.output("chroot", into, "useradd", "--create-home", "builder")
        place(into, {"/etc/sudoers.d/builder": "builder ALL=(ALL) NOPASSWD: ALL\n"})

    original = rig.artifact(f"fresh-{suite}", packages, bootstrap)
    with overlay_of(original) as root:
        shutil.copy("/etc/hosts", root / "etc")
        yield root


def try_as_user(root: Path, script: str) -> host.Result:
    """It can reach the mirror. The compiler does not optimise, which saves minutes."""
    command = [*AS_USER.split(), "DEB_BUILD_OPTIONS=noopt", "sh", "-ec", script]
    return with_network(rig.Tree(root), f"cd /home/builder; exec {shlex.join(command)}")


def as_user(root: Path, script: str) -> str:
    return try_as_user(root, script).check().stdout


def installed(root: Path) -> set[str]:
    return set(as_user(root, "dpkg-query -W -f '${db:Status-Status} ${Package}\\n' | "
                             "sed -n 's/^installed //p'").split())


def assert_program_works(root: Path) -> None:
    """A report takes libarchive and libcrypto."""
    as_user(root, "gpumod report /tmp/report")
    assert "findings" in json.loads(as_user(root, "gpumod status --json --from /tmp/report || :"))


@contextlib.contextmanager
def building_the_deb(root: Path) -> Iterator[None]:
    """Gives the user the source. Afterwards no package may be gone, and the program must work."""
    shutil.copy(made(f"build/gpumod-{VERSION}.tar.gz", f"gpumod-{VERSION}.tar.gz"), root / "tmp")
    as_user(root, "tar -xf /tmp/gpumod-*.tar.gz --strip-components=1")
    before = installed(root)
    yield
    after = installed(root)
    assert before < after and not after & {"check", "fakeroot", "fish", "python3-pytest"}
    assert_program_works(root)
    # Keys and signatures, with this release's OpenSSL.
    as_user(root, f"""sudo apt-get install --yes --no-install-recommends check openssl
                      cd build/deb/gpumod-{VERSION}; make build/check/apply_signing
                      CK_EXCLUDE_TAGS=root build/check/apply_signing""")


@pytest.mark.full
@pytest.mark.parametrize("fresh", [OLDEST, NEWEST], indirect=True)
def test_a_user_follows_the_quick_start(fresh: Path) -> None:
    (fresh / PRUNING_FILE).write_text((rig.base_tree() / PRUNING_FILE).read_text())
    as_user(fresh, """sudo apt-get update
                      sudo apt-get install --yes --no-install-recommends linux-image-amd64""")
    with building_the_deb(fresh):
        follow_with(fresh, "Debian and Ubuntu", lambda line: try_as_user(fresh, f"{line} 2>&1"))
    module = as_user(fresh, "/sbin/modinfo -F version /lib/modules/*/updates/gpumod/*-current.ko*")
    assert as_user(fresh, "readlink -f /usr/lib/*/libcuda.so.1").endswith(f".so.{module}")


@pytest.mark.full
@pytest.mark.parametrize("fresh", [UNSTABLE], indirect=True)
def test_a_user_builds_and_installs_the_deb(fresh: Path) -> None:
    """No further, since unstable's own driver often does not compile for its kernel."""
    with building_the_deb(fresh):
        for line in commands(PAGE, "Debian and Ubuntu")[:2]:
            as_user(fresh, line)


@pytest.mark.full
def test_the_distributed_deb_needs_no_compiler_or_library(fresh: Path) -> None:
    deb = distributed("*.deb")
    depends = re.sub(r" \(.*?\)", "", host.output("dpkg-deb", "--field", deb, "Depends"))
    assert depends.strip().split(", ") == ["kmod", "libc6"]
    shutil.copy(deb, fresh / "tmp")
    as_user(fresh, f"sudo apt-get update; sudo apt-get install --yes /tmp/{deb.name}")
    assert "gcc" not in installed(fresh) and list(fresh.glob("usr/share/doc/gpumod/NOTICE*"))
    assert_program_works(fresh)


@pytest.mark.full
def test_dist_has_checksums_and_asks_for_no_newer_glibc() -> None:
    rpm = distributed("*.rpm")
    checked = host.output("sha256sum", "--check", "SHA256SUMS", cwd=rpm.parent)
    assert checked == f"{distributed('*.deb').name}: OK\n{rpm.name}: OK\n"
    requires = host.output("rpm", "--query", "--requires", "--package", rpm)
    assert set(re.findall(r"^lib[\w-]+", requires, re.M)) == {"libc", "libdl", "libpthread",
                                                              "librt"}
    assert max(tuple(map(int, version.split(".")))
               for version in re.findall(r"GLIBC_([\d.]+)", requires)) <= OLDEST_GLIBC


@pytest.mark.full
def test_the_portable_program_runs_on_rhel_8s_glibc(machine: Machine, tmp_path: Path) -> None:
    sysroot = conda("glibc-2.28", "--no-deps", "sysroot_linux-64=2.28")
    libraries = sysroot / "x86_64-conda-linux-gnu/sysroot/lib64"
    program = [libraries / "ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path", libraries,
               made("portable", "portable/gpumod")]
    environment = {**host.CLEAN_ENVIRONMENT, "LD_BIND_NOW": "1"}
    machine.write("/etc/gpumod/gpumod.conf", "persistence = off\n")
    for command in (["setup"], ["report", tmp_path / "report"], ["rollback"], ["status", "--json"]):
        done = host.run([*program, *command, "--root", machine.root], env=environment).check()
    assert json.loads(done.stdout)["gpus"] == machine.status()["gpus"]


@pytest.mark.full
@pytest.mark.parametrize("version", Dnf, ids=lambda version: version.name.lower())
def test_dnf_installs_the_distributed_rpm(version: Dnf) -> None:
    rpm = distributed("*.rpm")
    glibc = re.findall(r"^(?:lib|ld-|rtld|/)\S*",
                       host.output("rpm", "--query", "--requires", "--package", rpm), re.M)
    with rig.copy_of(dnf.chroot_tree(version, [payload.small("580.65.06")])) as tree:
        dnf.publish(tree, "system", dnf.repository("system", [
            Package("glibc", "2.28", relations=[f"Provides: {name}" for name in glibc]),
            Package("kmod", "25"), Package("systemd", "239")]))
        shutil.copy(rpm, tree / "tmp/gpumod.rpm")
        said = as_image(tree, "dnf --assumeyes install /tmp/gpumod.rpm 2>&1")
        assert not re.search(r"scriptlet failed|error in", said, re.I), said
        assert tree.output("gpumod --version") == f"gpumod {VERSION}\n"
        if version is Dnf.DNF4:
            assert re.search("Loaded plugins:.* gpumod", tree.output("dnf -v repolist 2>&1"))
        as_image(tree, "dnf --assumeyes remove gpumod")
        assert not os.path.lexists(tree / PLUGIN)


@pytest.mark.full
@pytest.mark.parametrize("crb", ["crb", "codeready-builder-for-rhel-9-rhui-rpms"])
def test_make_rpm_gets_its_needs_from_crb_and_leaves_that_off(crb: str) -> None:
    spec = REPOSITORY / "rpm/gpumod.spec"
    needs = [line.split()[0] for line in host.output(
        "rpmspec", "--query", "--buildrequires", "--without=check", spec).splitlines()]
    yaml = needs.pop(needs.index("pkgconfig(yaml-0.1)"))
    tools = Package("build-tools", "1", relations=[
        f"Provides: {name}" for name in (*needs, "rpm-build", "findutils", "gzip", "tar")])
    with rig.copy_of(dnf.chroot_tree(Dnf.DNF4, [payload.small("580.65.06")])) as tree:
        dnf.publish(tree, "appstream", dnf.repository("appstream", [tools]))
        dnf.publish(tree, crb, dnf.repository("crb", [
            Package("libyaml-devel", "1", relations=[f"Provides: {yaml}"])]), "enabled=0")
        for file in (spec, REPOSITORY / "scripts/install-build-requires"):
            shutil.copy(file, tree / "tmp")
        command = "/tmp/install-build-requires /tmp/gpumod.spec"
        assert yaml in tree.output(command)
        tree.output("rpm --query libyaml-devel")
        assert tree.output(command) == "" and crb not in tree.output("dnf repolist")


@pytest.mark.full
def test_pytest_6_takes_the_tests_of_make_check() -> None:
    """Ubuntu 22.04 and RHEL 9 have it, and the latter with Python 3.9."""
    python = conda("pytest-6", "python=3.9", "pytest=6.2") / "bin/python"
    assert "tests collected" in host.output(python, "-B", "-m", "pytest", "-q", "--collect-only",
                                            "tests/cli", cwd=REPOSITORY)


def test_under_fakeroot_the_tests_run_one_at_a_time(tmp_path: Path) -> None:
    (tmp_path / "test_alone.py").write_text(
        "def test_alone(request):\n    assert not hasattr(request.config, 'workerinput')\n")
    said = host.output("fakeroot", "/usr/bin/python3", "-B", REPOSITORY / "scripts/run-tests",
                       tmp_path / "test_alone.py", cwd=tmp_path)
    assert said.endswith("1 passed, 0 failed\n")
