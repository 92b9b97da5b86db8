"""GPUs, drivers and builds of torch, as torch and nvidia-smi describe them."""

import subprocess

import pytest
import torch

from tirg.core.errors import TirgError
from tirg.runtime import cuda, hardware
from tirg.runtime.hardware import Hardware, choose_hardware

PYPI = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
CU126 = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90a"]


@pytest.fixture
def machine(monkeypatch):
    def describe(capability=None, built=PYPI, listing=""):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: capability is not None)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(capability is not None))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Card")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(subprocess, "run", lambda *a, **_: subprocess.CompletedProcess(a, 0, listing))
        monkeypatch.setattr(cuda, "_first_gpu", cuda._first_gpu.__wrapped__)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        hardware._warn_once.cache_clear()

    return describe


@pytest.mark.parametrize(
    ("capability", "built", "dtype"),
    [
        ((8, 9), PYPI, torch.bfloat16),
        ((13, 0), PYPI, torch.bfloat16),
        ((7, 5), PYPI, torch.float16),
        ((7, 0), CU126, torch.float16),
        ((6, 1), CU126, torch.float32),
        ((9, 0), CU126, torch.bfloat16),
        ((9, 4), ["gfx942"], torch.bfloat16),
    ],
)
def test_a_gpu_with_kernels_is_used_in_its_fastest_precision(capability, built, dtype, machine):
    machine(capability, built)
    assert choose_hardware("auto", "auto") == (torch.device("cuda:0"), dtype)


@pytest.mark.parametrize(
    ("description", "cure"),
    [
        ({"capability": (7, 0)}, "whl/cu126"),
        ({"capability": (6, 1)}, "whl/cu126"),
        ({"capability": (12, 0), "built": CU126}, "whl/cu132"),
        ({"listing": "NVIDIA GeForce RTX 4090, 8.9, 581.29\n"}, "whl/cu132"),
        ({"listing": "NVIDIA GeForce GTX 1080, 6.1, 581.29\n"}, "whl/cu126"),
        ({"listing": "NVIDIA A100-SXM4-40GB, 8.0, 535.104.05\n" * 2}, "whl/cu126"),
        ({"listing": "Tesla T4, 7.5, 515.65.01\n"}, "Update the driver"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_named_with_the_cure(description, cure, machine, caplog):
    machine(**description)
    assert [choose_hardware("auto", "auto").device.type for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.text.count(cure) == 1
    with pytest.raises(TirgError, match=cure):
        choose_hardware("cuda", "auto")


@pytest.mark.parametrize("listing", ["NVIDIA-SMI has failed", "Tesla T4, 7.5, 580.1"])
def test_no_gpu_or_a_hidden_one_gives_no_warning(listing, machine, monkeypatch, caplog):
    machine(listing=listing)
    if "T4" in listing:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_hardware("auto", "auto").device.type == "cpu"
    assert not caplog.text


def test_float32_is_not_tf32_and_the_callers_settings_come_back():
    def settings():
        cudnn = torch.backends.cudnn
        return cudnn.benchmark, cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision

    before = settings()
    with Hardware(torch.device("cuda:0"), torch.float32).cudnn(autotune=True):
        assert settings() == (True, "ieee", "ieee")
    assert settings() == before
    assert torch.backends.cudnn.allow_tf32  # torch refuses this older flag while the two disagree.
