"""setup --add-repository with the real apt and dnf. NVIDIA's place is taken by a local mirror."""
import contextlib
import re
import shutil
import stat
from pathlib import Path
from typing import Callable, Iterator

import pytest

import rig
import systems
from models import apt, apt_nvidia, dnf, payload
from models.dnf_hosts import Dnf
from product import BINARY, Outcome, add_settings, gpumod
from rig import host
from rig.host import CLEAN_ENVIRONMENT
from signed_mirror import Key, Mirror, new_key, serving

B200, T4 = "10de:2901", "10de:1eb8"
VERSION = "595.58.03"
NVIDIAS_KEY = "EB693B3035CD5710E231E123A4B469963BF863CC"
PASSWORD, AS_TYPED = "s3cr@t/pw", "s3cr%40t%2Fpw"
FOLDERS = ("etc/apt", "etc/yum.repos.d", "etc/pki")
MAIN_ONLY = """# As a cloud image has it.

Types: deb
URIs: file:/srv/vendor/debian
Suites: bookworm
Components: main
Trusted: yes

# The distribution.
Types: deb
URIs: file:/srv/repository
Suites: bookworm
components:
  main\r
Trusted: yes"""


@pytest.fixture(scope="module")
def key() -> Iterator[Key]:
    with new_key() as made:
        yield made


@pytest.fixture(scope="module")
def other_key() -> Iterator[Key]:
    with new_key() as made:
        yield made


def sources_of(tree: rig.Tree) -> dict[Path, bytes]:
    return {file: file.read_bytes() for folder in FOLDERS
            for file in (tree / folder).rglob("*") if file.is_file()}


@contextlib.contextmanager
def with_mirror(original: Path, platform: str, folder: Path) -> Iterator[tuple[rig.Tree, Mirror]]:
    with rig.copy_of(original) as tree, serving(folder, platform) as mirror:
        add_settings(tree, f"repository_mirror = {mirror.url}", systems.HEADLESS)
        yield tree, mirror


def trust(tree: rig.Tree, mirror: Mirror, key: Key, *beside: Key) -> None:
    """The key's file has `beside` in front of it."""
    add_settings(tree, f"repository_key = {key.fingerprint.lower()}")
    mirror.offer_key(key.fingerprint, "".join(each.public for each in (*beside, key)))


def refused(tree: rig.Tree, *arguments: str) -> str:
    before = sources_of(tree)
    outcome = gpumod(tree, "setup", *arguments).expect(1)
    assert sources_of(tree) == before and not outcome["changed"]
    return outcome.said


def with_flag(tree: rig.Tree, gpu: str, *arguments: str) -> Outcome:
    return gpumod(tree, "setup", "--gpu", gpu, "--add-repository", *arguments).expect(0)


def test_a_key_that_is_not_the_expected_one_is_refused(tmp_path: Path, key: Key,
                                                       other_key: Key) -> None:
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/Packages").touch()
    with with_mirror(rig.base_tree(), "debian12", tmp_path / "served") as (tree, mirror):
        assert "--add-repository" in refused(tree, "--gpu", B200)
        assert NVIDIAS_KEY in with_flag(tree, B200, "--dry-run")["steps"][0]["summary"]
        assert mirror.requests == []

        arguments = ("--gpu", B200, "--add-repository")
        assert "404" in refused(tree, *arguments)
        mirror.offer_key(NVIDIAS_KEY.lower(), key.public)
        mirror.publish_apt(tmp_path / "empty", key)
        said = refused(tree, *arguments)
        assert f"is not the key {NVIDIAS_KEY}: it holds {key.fingerprint}" in said
        mirror.offer_key(NVIDIAS_KEY.lower(), "<html>Log in to use this network</html>")
        assert "it holds no key" in refused(tree, *arguments)

        trust(tree, mirror, other_key, key)
        (tree / "etc/apt/apt.conf.d/proxy").write_text(
            f'Acquire::http::Proxy::127.0.0.1 "{mirror.url}";\n')
        mirror.requests.clear()
        assert "is not signed" in refused(tree, *arguments)
        assert mirror.requests and all(path.startswith("http://") for path in mirror.requests)


@pytest.mark.full
def test_debians_components_are_turned_on_and_off_again(tmp_path: Path) -> None:
    with with_mirror(systems.stock_tree(), "debian12", tmp_path) as (tree, mirror):
        vendor = tree / "srv/vendor/debian/dists/bookworm/main/binary-amd64"
        vendor.mkdir(parents=True)
        (vendor / "Packages").touch()
        (tree / "etc/apt/sources.list").unlink()
        file = tree / "etc/apt/sources.list.d/debian.sources"
        file.write_text(MAIN_ONLY)
        tree.output(["apt-get", "update"])
        before = sources_of(tree)

        assert "--add-repository" in refused(tree, "--gpu", T4)
        foretold = with_flag(tree, T4, "--dry-run").steps
        done = with_flag(tree, T4)
        assert done.steps[:2] == foretold[:2] == ["add-repository", "refresh-packages"]
        assert done["healthy"] and done["driver"]["installed"] == systems.CURRENT
        assert file.read_bytes().decode() == MAIN_ONLY.replace(
            "main\r", "main contrib non-free non-free-firmware\r")
        assert with_flag(tree, T4).steps == [] and mirror.requests == []
        gpumod(tree, "rollback").expect(0)
        assert sources_of(tree) == before


def add_curl(tree: rig.Tree) -> None:
    """Red Hat's rpm depends on curl, and Debian's does not."""
    for file in ["/usr/bin/curl", *re.findall(r"=> (\S+)", host.output("ldd", "/usr/bin/curl"))]:
        if not (tree / file).exists():
            shutil.copy(file, tree / file)


def check_nvidias_repository(tree: rig.Tree, mirror: Mirror, key: Key, other_key: Key,
                             publish: Callable[[Key], None]) -> None:
    trust(tree, mirror, key, other_key)
    before = sources_of(tree)
    assert "--add-repository" in refused(tree, "--gpu", B200) and mirror.requests == []
    publish(other_key)
    assert re.search("(?i)sign", refused(tree, "--gpu", B200, "--add-repository"))

    publish(key)
    done = with_flag(tree, B200)
    assert "add-repository" in done.steps and done["driver"]["installed"] == VERSION
    assert with_flag(tree, B200).steps == []
    gpumod(tree, "rollback").expect(0)
    assert sources_of(tree) == before


@pytest.mark.full
@pytest.mark.parametrize("platform", ["debian12", "ubuntu2404"])
def test_nvidias_repository_for_apt(tmp_path: Path, platform: str, key: Key,
                                    other_key: Key) -> None:
    model = apt_nvidia.for_debian if platform == "debian12" else apt_nvidia.for_ubuntu
    packages = model(payload.small(VERSION))
    with with_mirror(apt.debian_tree(), platform, tmp_path) as (tree, mirror):
        if platform == "ubuntu2404":
            apt.as_ubuntu(tree)
        check_nvidias_repository(tree, mirror, key, other_key,
                                 lambda signer: mirror.publish_apt(packages, signer))


@pytest.mark.full
def test_cuda_keyring_can_be_installed_after_the_repository_was_added(tmp_path: Path,
                                                                      key: Key) -> None:
    with with_mirror(apt.debian_tree(), "debian12", tmp_path) as (tree, mirror):
        trust(tree, mirror, key)
        mirror.publish_apt(apt_nvidia.for_debian(payload.small(VERSION)), key)
        with_flag(tree, B200)
        keyring = "usr/share/keyrings/cuda-archive-keyring.asc"
        (tree / keyring).write_text(key.public)
        (tree / "etc/apt/sources.list.d/cuda-debian12-x86_64.list").write_text(
            f"deb [signed-by=/{keyring}] {mirror.url}/debian12/x86_64/ /\n")

        host.run(tree.command(["apt-get", "update", "--error-on=any"], network=True),
                 env=CLEAN_ENVIRONMENT).check()
        offers = gpumod(tree, "drivers").expect(0)["drivers"]
        assert [(offer["version"], offer["flavour"]) for offer in offers].count(
            (VERSION, "open")) == 1
        assert with_flag(tree, B200).steps == []


@pytest.mark.full
@pytest.mark.parametrize("version", Dnf)
def test_nvidias_repository_for_dnf(tmp_path: Path, version: Dnf, key: Key, other_key: Key) -> None:
    with with_mirror(dnf_tree(version), "rhel9", tmp_path) as (tree, mirror):
        add_curl(tree)
        (tree / f"etc/yum.repos.d/{dnf.NVIDIA}.repo").unlink()
        with open(tree / "etc/dnf/dnf.conf", "a") as settings:
            settings.write(f"proxy={mirror.url}\n")
        packages = dnf.nvidia_repository([payload.small(VERSION)], streams=version is Dnf.DNF4)
        check_nvidias_repository(tree, mirror, key, other_key,
                                 lambda signer: mirror.publish_dnf(packages, signer))
        assert all(path.startswith("http://") for path in mirror.requests)
        assert tree.output(["rpm", "--query", "--all", "gpg-pubkey*"]) == ""


@pytest.mark.full
def test_the_packages_are_downloaded_while_the_compiler_runs(tmp_path: Path, key: Key) -> None:
    with with_mirror(apt.debian_tree(), "debian12", tmp_path) as (tree, mirror):
        trust(tree, mirror, key)
        mirror.publish_apt(apt_nvidia.for_debian(payload.small(VERSION)), key)
        # This make goes on only once libcuda's package is there, and while it is not installed.
        (tree / "usr/local/bin/make").write_text("""#!/bin/sh -e
            timeout 60 sh -c 'until ls /var/cache/apt/archives/libcuda1_*; do sleep 0.1; done'
            [ ! -e /usr/lib/x86_64-linux-gnu/libcuda.so.1 ]
            touch /waited; exec /usr/bin/make "$@"\n""")
        (tree / "usr/local/bin/make").chmod(0o755)
        assert with_flag(tree, B200)["driver"]["installed"] == VERSION
        assert (tree / "waited").exists()
        assert len([path for path in mirror.requests if "libcuda1_" in path]) == 1


def plain(tree: rig.Tree, *arguments: str, **variables: str) -> host.Result:
    result = host.run([BINARY, *arguments, "--root", tree.path],
                      env={**CLEAN_ENVIRONMENT, **variables})
    print(result.stdout, result.stderr)
    return result


def dnf_tree(version: Dnf) -> Path:
    return dnf.chroot_tree(version, [payload.small("570.124.06"), payload.small("580.65.06")])


def readable_files_with(tree: rig.Tree, secret: str) -> list[Path]:
    return [file for folder in ("etc", "var/log", "var/lib/gpumod", "var/lib/apt", "var/lib/dnf",
                                "var/cache/gpumod", "var/cache/dnf", "var/cache/libdnf5", "tmp")
            for file in (tree / folder).rglob("*")
            if file.is_file() and not file.is_symlink() and file.stat().st_mode & stat.S_IROTH
            and secret.encode() in file.name.encode() + file.read_bytes()]


def check_login(tree: rig.Tree, mirror: Mirror, key: Key) -> None:
    """--debug shows every command line."""
    trust(tree, mirror, key)
    settings = tree / "etc/gpumod/gpumod.conf"
    settings.write_text(settings.read_text().replace("http://", f"http://me:{AS_TYPED}@"))
    settings.chmod(0o600)
    before = sources_of(tree)
    for login, flag, code in (("", "--dry-run", 0), ("me:other", "--json", 1),
                              (f"me:{PASSWORD}", "--json", 0)):
        mirror.login = login
        result = plain(tree, "setup", "--gpu", B200, "--add-repository", "--debug", flag)
        assert result.returncode == code and mirror.url in result.stderr
        assert "s3cr" not in result.stdout + result.stderr and "***" not in result.stderr
        assert readable_files_with(tree, "s3cr") == []
    assert Outcome(result)["driver"]["installed"] == VERSION
    assert with_flag(tree, B200).steps == []
    gpumod(tree, "rollback").expect(0)
    assert sources_of(tree) == before


@pytest.mark.full
def test_only_root_sees_the_password_of_a_mirror_for_apt(tmp_path: Path, key: Key) -> None:
    with with_mirror(apt.equipped_tree(), "debian12", tmp_path) as (tree, mirror):
        mirror.publish_apt(apt_nvidia.for_debian(payload.small(VERSION)), key)
        check_login(tree, mirror, key)


@pytest.mark.full
@pytest.mark.parametrize("version", Dnf)
def test_only_root_sees_the_password_of_a_mirror_for_dnf(tmp_path: Path, version: Dnf,
                                                         key: Key) -> None:
    with with_mirror(dnf_tree(version), "rhel9", tmp_path) as (tree, mirror):
        add_curl(tree)
        (tree / f"etc/yum.repos.d/{dnf.NVIDIA}.repo").unlink()
        mirror.publish_dnf(dnf.nvidia_repository([payload.small(VERSION)], streams=False), key)
        check_login(tree, mirror, key)


def test_a_login_that_would_add_lines_to_a_file_is_refused() -> None:
    with rig.copy_of(rig.base_tree()) as tree:
        add_settings(tree, "repository_mirror = http://me:s3cr%0Amachine@127.0.0.1:9")
        result = plain(tree, "setup", "--gpu", B200, "--add-repository")
        assert result.returncode == 2 and "repository_mirror has a blank" in result.stderr
        assert "s3cr" not in result.stderr and not list(tree.path.glob("etc/apt/*/gpumod*"))


def closed_address(folder: Path) -> str:
    with serving(folder / "closed", "none") as gone:
        return gone.url


def check_proxy(tree: rig.Tree, mirror: Mirror) -> None:
    """The repository's own address answers nothing, and the mirror is the proxy."""
    failed = Outcome(plain(tree, "setup", "--gpu", B200, "--json")).expect(1)
    assert failed["steps"][0]["state"] == "failed" and mirror.requests == []
    assert "cannot download" in failed["error"]["message"] and "proxy" in failed["error"]["fix"]
    done = Outcome(plain(tree, "setup", "--gpu", B200, "--json", http_proxy=mirror.url)).expect(0)
    assert done["driver"]["installed"] == VERSION
    assert "s3cr" not in failed.said + str(failed) + done.said + str(done)
    assert "s3cr" not in (tree / "var/log/gpumod/packages.log").read_text()


@pytest.mark.full
def test_apt_gets_the_callers_proxy(tmp_path: Path, key: Key) -> None:
    with rig.copy_of(apt.equipped_tree()) as tree, serving(tmp_path, "compute/cuda") as mirror:
        mirror.publish_apt(apt_nvidia.for_debian(payload.small(VERSION)), key)
        url = closed_address(tmp_path).replace("//", "//me:s3cr@")
        (tree / "etc/apt/sources.list.d/own.list").write_text(
            f"deb [trusted=yes] {url}/compute/cuda/x86_64 ./\n")
        check_proxy(tree, mirror)


@pytest.mark.full
@pytest.mark.parametrize("version", Dnf)
def test_dnf_gets_the_callers_proxy(tmp_path: Path, version: Dnf, key: Key) -> None:
    with rig.copy_of(dnf_tree(version)) as tree, serving(tmp_path, "rhel9") as mirror:
        mirror.publish_dnf(dnf.nvidia_repository([payload.small(VERSION)], streams=False), key)
        url = closed_address(tmp_path).replace("//", "//me:s3cr@")
        (tree / f"etc/yum.repos.d/{dnf.NVIDIA}.repo").write_text(
            f"[own]\nbaseurl={url}/rhel9/x86_64\ngpgcheck=0\nskip_if_unavailable=1\nretries=1\n")
        check_proxy(tree, mirror)


@pytest.mark.full
def test_nothing_is_built_from_a_deb_that_apt_would_refuse(tmp_path: Path) -> None:
    with rig.copy_of(apt.equipped_tree()) as tree:
        tree.install_files(apt_nvidia.for_debian(payload.small(VERSION)), "/srv/unsigned")
        (tree / "etc/apt/sources.list.d/unsigned.list").write_text(
            "deb [allow-insecure=yes] file:/srv/unsigned ./\n")
        outcome = gpumod(tree, "setup", "--gpu", B200).expect(1)
        assert "authenticated" in outcome.said and "build" not in outcome.steps
        assert not list((tree / "var/lib/gpumod").rglob("Kbuild"))


@pytest.mark.full
@pytest.mark.parametrize("version", Dnf)
def test_nvidias_repository_is_known_as_dnf_reads_it(tmp_path: Path, version: Dnf) -> None:
    with with_mirror(dnf_tree(version), "rhel9", tmp_path) as (tree, mirror):
        for urls, enabled in ((f"file:///srv/none\n\t{mirror.url}/compute/cuda/repos", 1),
                              (f"{mirror.url}/rhel$releasever/$basearch", 1),
                              (f"{mirror.url}/compute/cuda/repos", 0)):
            (tree / f"etc/yum.repos.d/{dnf.NVIDIA}.repo").write_text(
                f"[own]\nbaseurl={urls}\nenabled={enabled}\n")
            plan = gpumod(tree, "setup", "--gpu", B200, "--add-repository", "--dry-run")
            adds = "add-repository" in plan.steps or "will be added" in plan.said
            assert adds != bool(enabled)


STANZA = "Types: deb\nURIs: file:/srv/repository\nSuites: bookworm\nTrusted: yes\n"
OTHER_STANZA = "Types: deb\nURIs: file:/srv/repository\nSuites: none\nComponents: x\nEnabled: no\n"


@pytest.mark.full
@pytest.mark.parametrize("text", [
    f"{OTHER_STANZA}\n \t\n\n{STANZA}Components: main\n",
    f"{OTHER_STANZA} \n{STANZA}Enabled: yes\nComponents: main\n",
    f"{STANZA}Components : main\n", f"Components: x\n{STANZA}components: main\n"],
    ids=["blanks", "merged", "blank-before-colon", "twice"])
def test_apt_sees_the_components_that_were_turned_on(text: str) -> None:
    with rig.copy_of(rig.base_tree()) as tree:
        (tree / "etc/apt/sources.list").unlink()
        (tree / "etc/apt/sources.list.d/debian.sources").write_text(text)
        tree.output(["apt-get", "update"])
        # It ends for want of this branch, once the new lists have shown the others.
        outcome = gpumod(tree, "setup", "--gpu", T4, "--add-repository", "--driver", "100")
        assert outcome.steps[:2] == ["add-repository", "refresh-packages"]
        assert "non-free-firmware" in (tree / "var/log/gpumod/packages.log").read_text()
