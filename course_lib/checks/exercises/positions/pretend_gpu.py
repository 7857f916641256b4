"""A stand-in for a GPU, so that a move between devices can be checked on any computer.

PyTorch's meta device would need less code. But it holds no values, it lets `+=` mix devices, and
its first sum imports the compiler, which takes longer than all of an assignment's checks.
"""

import re
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor, UntypedStorage
from torch.overrides import TorchFunctionMode

from course_lib.checks.engine.values import leaves

CPU = torch.device("cpu")
GPU = torch.device("cuda:1")  # an answer may keep a table for each device, and cuda:0 may be real
MIXED_DEVICES = f"Expected all tensors to be on the same device, but found {GPU} and {CPU}."

# A real GPU lets these take further tensors from the CPU. The result is where the first one is.
_FOLLOW_THE_FIRST = {"__getitem__", "copy_", "new_tensor", "expand_as", "reshape_as", "view_as"}
_FACTORIES = {"arange", "empty", "full", "linspace", "logspace", "ones", "tensor", "zeros"}

# Marking storages, and not tensors, makes every view of a moved tensor count as moved.
_moved: WeakSet[UntypedStorage] = WeakSet()


class PretendGPU(TorchFunctionMode):
    """Inside this block a tensor can be sent to `GPU`. It stays on the CPU, and is only marked."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if (getter := getattr(func, "__self__", None)) is Tensor.device:
            return _device_of(args[0])
        if getter is Tensor.is_cuda or getter is Tensor.is_cpu:
            return _device_of(args[0]) == (GPU if getter is Tensor.is_cuda else CPU)
        if name == "get_device":
            return GPU.index if _device_of(args[0]) == GPU else -1
        if name == "type":
            return self._type(*args, **kwargs)

        wanted = _requested_device(name, args, kwargs)
        if name == "cuda":
            result = args[0]
        elif wanted is not None and (name in _FACTORIES or "device" in kwargs):
            result = func(*args, **kwargs | {"device": CPU})
        elif name == "to":
            result = func(*(CPU if _is_device(each) else each for each in args), **kwargs)
        else:
            result = func(*args, **kwargs)

        if not _tensors(result):
            return result
        device = wanted or _common_device(_tensors([args, kwargs]))
        if isinstance(result, Tensor) and _device_of(result) != device:
            result = result.clone()  # a move leaves the original where it was
        if device == GPU:
            _moved.update(each.untyped_storage() for each in _tensors(result))
        return result

    def _type(self, tensor: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
        """The name of a tensor's type, such as "torch.cuda.FloatTensor", also gives its device."""
        device = _device_of(tensor)
        if dtype is None:
            return tensor.type().replace("torch.", "torch.cuda." if device == GPU else "torch.")
        if not isinstance(dtype, torch.dtype):
            device = GPU if ".cuda." in str(dtype) else CPU
            dtype = getattr(torch, re.findall(r"\w+Tensor", str(dtype))[0]).dtype
        return self.__torch_function__(Tensor.to, (), (tensor, device, dtype))


def _device_of(tensor: Tensor) -> torch.device:
    return GPU if tensor.untyped_storage() in _moved else CPU


def _is_device(value: object) -> bool:
    return type(value) in (str, int, torch.device)


def _tensors(value: object) -> list[Tensor]:
    return [leaf for _, leaf in leaves(value) if isinstance(leaf, Tensor)]


def _requested_device(name: str, args: Any, kwargs: dict[str, Any]) -> torch.device | None:
    """Where a call puts its result, unless that is simply where all its tensors are."""
    if kwargs.get("device") is not None:
        named = kwargs["device"]
    elif name in ("cpu", "cuda"):
        named = name
    elif name in _FACTORIES and not _tensors(args):
        named = torch.get_default_device()
    elif name == "to" and any(map(_is_device, args)):
        named = next(filter(_is_device, args))
    elif name in ("to", "type_as"):
        return _device_of(_tensors([args, kwargs])[-1])
    elif name in _FOLLOW_THE_FIRST:
        return _device_of(args[0])
    else:
        return None
    return GPU if isinstance(named, int) or torch.device(named).type != "cpu" else CPU


def _common_device(tensors: list[Tensor]) -> torch.device:
    """A single number on the CPU can join a calculation anywhere."""
    if all(_device_of(each) == CPU for each in tensors):
        return CPU
    if any(_device_of(each) == CPU and each.dim() for each in tensors):
        raise RuntimeError(MIXED_DEVICES)
    return GPU
