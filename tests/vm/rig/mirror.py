"""Where Debian's packages come from."""
import os

from . import host

SUITE = "bookworm"
COMPONENTS = ("main", "contrib", "non-free", "non-free-firmware")


def sources() -> list[str]:
    """Source lines for the host's own mirrors, or for GPUMOD_MIRROR and GPUMOD_SECURITY_MIRROR."""
    targets = host.output("apt-get", "indextargets", "--no-release-info", "--format",
                          "$(RELEASE) $(COMPONENT) $(REPO_URI)")
    configured = {words[0]: words[2] for words in map(str.split, reversed(targets.splitlines()))
                  if len(words) == 3 and words[1] == "main"}
    lines = []
    for suite, variable in ((SUITE, "GPUMOD_MIRROR"),
                            (f"{SUITE}-security", "GPUMOD_SECURITY_MIRROR")):
        uri = os.environ.get(variable) or configured.get(suite)
        if not uri:
            raise host.RigError(f"apt has no source for {suite}: set {variable}")
        lines.append(f"deb {uri} {suite} {' '.join(COMPONENTS)}")
    return lines
