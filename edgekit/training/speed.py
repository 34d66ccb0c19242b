"""Settings that make training several times faster on a CPU."""

import ctypes
import platform
from functools import partial

import cv2
import torch
from torch import Tensor, nn

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def mixed_precision() -> str:
    """accelerate's name for the fastest safe precision. Emulated bfloat16 is slower than float32."""
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "no"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "no"


def tune_for_cpu(model: nn.Module) -> None:
    # glibc hands each freed activation back to the kernel, which has to zero it again for the next step.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    # OpenCV's threads would only compete with torch's.
    cv2.setNumThreads(0)
    for layer in model.modules():
        if not isinstance(layer, nn.Conv2d):
            continue
        # oneDNN has no fast bfloat16 gradient for depthwise layers that are strided or wider than 3.
        if layer.groups > 1 and (layer.stride[0] > 1 or layer.kernel_size[0] > 3):
            layer.forward = partial(_in_float32, layer)  # type: ignore[method-assign]
        # One channel fits either layout, and torch guesses the one that the other layers do not use.
        if layer.in_channels == 1:
            layer.register_forward_hook(lambda _, __, out: out.contiguous(memory_format=torch.channels_last))


def _in_float32(layer: nn.Conv2d, features: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return type(layer).forward(layer, features.float()).to(features.dtype)
