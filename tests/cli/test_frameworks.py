"""TensorFlow, PyTorch, JAX and CuPy, as made-up packages."""
from typing import Optional

import pytest

from machine import B200, K80, P4, Machine, Status
from stack import (K520, SITE, VENV, VENV_SITE, add_cudnn, add_cudnn_header, add_old_tensorflow,
                   add_pytorch, add_tensorflow, add_toolkit, live_status, shared_library, use_gpu)

MISMATCH = "framework-mismatch"


def advice(status: Status) -> str:
    assert status.ids == [MISMATCH]
    return status.words(MISMATCH)


def test_a_wheel_with_its_own_libraries_needs_only_the_driver(machine: Machine) -> None:
    add_pytorch(machine, "12.4")
    assert machine.status()["cuda"]["frameworks"] == []
    status = machine.status("--python", VENV)
    assert status.ids == [] and status["cuda"]["frameworks"][0]["cudnn"]["found"] == "9.1.0"
    add_pytorch(machine, "13.0")
    words = advice(machine.status("--python", VENV))
    assert "needs driver 580" in words and "PyTorch for CUDA 10.0 to 12.9" in words


def test_a_build_for_cpus_wants_nothing(machine: Machine) -> None:
    add_pytorch(machine, None, site=SITE)
    status = machine.status()
    assert status.ids == [] and status["cuda"]["frameworks"][0]["cuda"] is None


def test_an_environment_sees_the_system_only_if_it_says_so(machine: Machine) -> None:
    add_pytorch(machine, "12.4", bundled=False, site=SITE)
    machine.mkdir(VENV_SITE)
    machine.write(f"{VENV}/bin/python")
    assert machine.status("--python", f"{VENV}/bin/python").ids == []
    machine.write(f"{VENV}/pyvenv.cfg", "include-system-site-packages = true\n")
    assert "will not find libcudart.so.12" in advice(machine.status("--python", VENV))


@pytest.mark.parametrize("version, cudnn, wanted", [
    ("1.5.0", "7.0.4", None), ("1.5.0", "7.1.2", "cuDNN 7.0.x for CUDA 9.0"),
    ("1.8.0", "7.1.2", None)])
def test_early_tensorflow_takes_one_cudnn_minor(machine: Machine, version: str, cudnn: str,
                                                wanted: Optional[str]) -> None:
    use_gpu(machine, K80, "384.111")
    add_cudnn(machine, cudnn, "9.0", add_toolkit(machine, "9.0.176"))
    add_old_tensorflow(machine, version, ("libcudart.so.9.0", "libcudnn.so.7"), ["sm_35"])
    status = machine.status()
    assert wanted in advice(status) if wanted else status.ids == []


def test_tensorflow_without_code_for_the_gpu(machine: Machine) -> None:
    use_gpu(machine, K520, "367.57")
    add_toolkit(machine, "8.0.44")
    add_old_tensorflow(machine, "0.11.0", ("libcudart.so.8.0",), ["sm_35", "compute_35", "sm_52"])
    words = advice(machine.status())
    assert "no code for compute capability 3.0" in words and "--format tensorflow" in words
    add_old_tensorflow(machine, "0.11.0", ("libcudart.so.8.0",), ["sm_30"])
    assert machine.status().ids == []


@pytest.mark.parametrize("last, ids", [("compute_90", []), ("sm_90", [MISMATCH])])
def test_ptx_reaches_a_later_gpu(machine: Machine, last: str, ids: list[str]) -> None:
    machine.add_gpu(device=B200)
    machine.use_driver("580.95.05", "open")
    add_cudnn(machine, "9.8.0", "12.8", add_toolkit(machine, "12.8.90"))
    add_tensorflow(machine, "2.19.0", "12.5.1", "9", ["sm_80", last])
    assert machine.status().ids == ids


def test_tensorflow_for_another_cuda_has_all_its_troubles_named(machine: Machine) -> None:
    use_gpu(machine, P4, "535.309.01")
    add_toolkit(machine)
    add_tensorflow(machine, "2.11.0", "11.2", "8")
    words = advice(machine.status())
    assert "--cuda 11.2" in words and "will not find libcudnn.so.8" in words


@pytest.mark.parametrize("cuda, metadata", [
    ("11", ["jaxlib-0.4.7+cuda11.cudnn86"]), ("11.0", ["cupy_cuda110-9.6.0"]),
    ("13", ["jaxlib-0.8.0", "jax_cuda13_plugin-0.8.0"]), ("12", ["cupy_cuda12x-13.3.0"])])
def test_jax_and_cupy_go_by_their_names(machine: Machine, cuda: str, metadata: list[str]) -> None:
    add_toolkit(machine)
    machine.mkdir(f"{SITE}/{'cupy' if 'cupy' in metadata[0] else 'jaxlib'}")
    for name in metadata:
        machine.mkdir(f"{SITE}/{name}.dist-info")
    status = machine.status()
    assert status["cuda"]["frameworks"][0]["cuda"]["wanted"] == cuda
    assert status.ids == ([] if cuda == "12" else [MISMATCH])


@pytest.mark.parametrize("tags, found", [("enable", "9.0.0"), ("disable", "9.1.0")])
def test_ld_library_path_beats_a_runpath_but_no_rpath(empty: Machine, tags: str,
                                                      found: str) -> None:
    """On the live root, since --root ignores the environment."""
    add_pytorch(empty, "12.4")
    flags = (f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/../../nvidia/cudnn/lib",)
    empty.write(f"{VENV_SITE}/torch/lib/libtorch_cuda.so",
                shared_library("libtorch_cuda.so", ("libcudnn.so.9",), flags=flags))
    empty.write("/other/lib/libcudnn.so.9")
    add_cudnn_header(empty, "9.0.0", "/other/include")
    status = live_status("--python", empty.path(VENV),
                         LD_LIBRARY_PATH=str(empty.path("/other/lib")))
    assert status["cuda"]["frameworks"][0]["cudnn"]["found"] == found
    assert found == "9.1.0" or "out of LD_LIBRARY_PATH" in status.words(MISMATCH)
