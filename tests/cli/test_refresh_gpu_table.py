"""scripts/refresh-gpu-table, on made-up data files."""
import json
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/refresh-gpu-table"
FILLER = "".join(f"\t{device:04x}  GK104 [Card]\n" for device in range(0x1000, 0x1200))
PCI_IDS = f"""#\tVersion: 2026.01.01
10de  NVIDIA Corporation
{FILLER}\t22a3  GH100 [H100 NVSwitch]
\t2330  GH100 [H100 SXM5 80GB]
\t\t10de 16c1  Board
\t2335  GH100 [H200 "SXM"]
\t2342  GH100 [GH200 120GB / 480GB]
\t2684  AD102 [GeForce RTX 4090]
10df  Another vendor
\t2700  AD103 [Not NVIDIA's]
"""


def refresh(folder: Path, pci_ids: str, *lists: str) -> "subprocess.CompletedProcess[str]":
    (folder / "pci.ids").write_text(pci_ids)
    return subprocess.run([SCRIPT, "pci.ids", *lists], cwd=folder, capture_output=True, text=True)


def test_rows_come_from_chips_and_lists(tmp_path: Path) -> None:
    (tmp_path / "README.md").write_text("| NVIDIA H100 | 2330 10DE 16C1 |\n")
    (tmp_path / "gpus.json").write_text(json.dumps({"chips": [{"devid": "0x2335"}]}))
    result = refresh(tmp_path, PCI_IDS, "545=README.md", "550=gpus.json")
    assert "pci.ids 2026.01.01" in result.stdout
    assert result.stdout.splitlines()[-5:] == [
        'GPU(0x11ff, KEPLER, 30, 304, CONSUMER, "Card")',
        'GPU(0x2330, HOPPER, 90, 520, DATA_CENTRE, "H100 SXM5 80GB")',
        'GPU(0x2335, HOPPER, 90, 550, DATA_CENTRE, "H200 SXM")',
        'GPU(0x2342, HOPPER, 90, 520, SUPERCHIP, "GH200 120GB / 480GB")',
        'GPU(0x2684, ADA, 89, 520, CONSUMER, "GeForce RTX 4090")',
    ]


@pytest.mark.parametrize("size, lists, complaint", [
    (200, [], "pci.ids is not a whole pci.ids"),
    (len(PCI_IDS), ["550=pci.ids"], "pci.ids lists no GPU"),
    (len(PCI_IDS), ["550=absent"], "absent"),
    (len(PCI_IDS), ["pci.ids"], "is not BRANCH=FILE"),
])
def test_bad_input_gives_no_table(tmp_path: Path, size: int, lists: list[str],
                                  complaint: str) -> None:
    result = refresh(tmp_path, PCI_IDS[:size], *lists)
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr
