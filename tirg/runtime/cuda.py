"""Explains why torch cannot use an NVIDIA GPU, and which build of torch can."""

import os
import re
import subprocess
from functools import cache

import torch

_CUDA_13_CAPABILITY, _CUDA_13_DRIVER, _CUDA_12_DRIVER = (7, 5), 580, 525
_BLACKWELL = (10, 0)  # CUDA 12.6 has no kernels from here on.


def missing_kernels(device: torch.device) -> str | None:
    """The problem, if torch sees this GPU but was built without code for it."""
    capability = torch.cuda.get_device_capability(device)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    for kind, major, minor in built:
        # A binary runs within its major version, and PTX (`compute`) on every later GPU.
        if (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0]):
            return None
    if not built:  # A ROCm build.
        return None
    name = torch.cuda.get_device_name(device)
    return f"torch {torch.__version__} has no kernels for the {name}. {_install(capability)}"


def unseen_gpu() -> str | None:
    """The problem, if the driver lists a GPU although torch sees none."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (gpu := _first_gpu()):
        return None
    name, capability, driver = gpu
    problem = f"torch {torch.__version__} cannot use the {name} with driver {driver}."
    if driver < (_CUDA_13_DRIVER if capability >= _BLACKWELL else _CUDA_12_DRIVER):
        return f"{problem} Update the driver to {_CUDA_13_DRIVER} or later."
    return f"{problem} {_install(capability, driver)}"


def _install(capability: tuple[int, int], driver: int = _CUDA_13_DRIVER) -> str:
    build = "cu132" if capability >= _CUDA_13_CAPABILITY and driver >= _CUDA_13_DRIVER else "cu126"
    index = f"https://download.pytorch.org/whl/{build}"
    return f"Install another build: pip install --force-reinstall torch torchvision --index-url {index}"


@cache
def _first_gpu() -> tuple[str, tuple[int, int], int] | None:
    """Its name, its compute capability and the driver's major version."""
    command = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, timeout=10).stdout
    except OSError, subprocess.TimeoutExpired:
        return None
    found = re.match(r"(.+), (\d+)\.(\d+), (\d+)", listing)
    return (found[1], (int(found[2]), int(found[3])), int(found[4])) if found else None
