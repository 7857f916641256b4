"""Tell whether code or data has changed, so that one run is never taken for another."""

import dataclasses
import hashlib
import random
import sys
from collections.abc import ItemsView, Iterable, Iterator, KeysView, ValuesView
from contextlib import suppress
from dis import get_instructions
from functools import cached_property
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

CONSTANTS = (bool, int, float, str, bytes, type(None))
# What only shows or records a run, and is full of times and addresses, counts by its class.
ONLOOKERS = ("IPython", "ipywidgets", "logging", "matplotlib", "rich", "tqdm", "wandb")
# These stand behind `from random import choice`, which should count as `random.choice` does.
SHARED_GENERATORS = [vars(random)["_inst"], vars(np.random.mtrand)["_rand"]]
IN_EVERY_MODULE = vars(nn.Module()).keys()


def fingerprint(value: Any, ignoring: Iterable[object] = ()) -> str:
    """A digest that is the same in every kernel, wherever in a notebook the code stands.

    It covers a function's code and all that the function names: other functions, classes, lists,
    tensors and objects. Installed code counts by its name. An object may choose what stands for
    it, with a `__fingerprint__` method.
    """
    digests = {id(each): "" for each in (*ignoring, *SHARED_GENERATORS)}
    alive = []  # or a later value could be given the id of an earlier one

    def digest(value: Any) -> str:
        if isinstance(value, CONSTANTS):
            return repr(value)
        if id(value) not in digests:
            digests[id(value)] = ""  # for a value that leads back to itself
            alive.append(value)
            parts = [digest(part) for part in _parts(value)]
            if isinstance(value, set | frozenset):  # its order differs between kernels
                parts.sort()
            digests[id(value)] = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
        return digests[id(value)]

    return digest(value)


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, CodeType | FunctionType | ModuleType | type):
        return _parts_of_code(value)
    if isinstance(value, list | tuple | set | frozenset | KeysView | ValuesView | ItemsView):
        return value
    if isinstance(value, dict | MappingProxyType):
        return value.items()
    if isinstance(value, torch.device):  # a run may go on elsewhere
        return []
    if isinstance(value, Tensor):
        content = value.detach().cpu().flatten().contiguous().view(torch.uint8).numpy()
        sha256 = hashlib.sha256(content.data).digest()
        return [str(value.dtype), value.shape, value.requires_grad, sha256]
    return [type(value), *_parts_of_object(value)]


def _parts_of_object(value: Any) -> list[Any]:
    kind = type(value)
    if hasattr(kind, "__fingerprint__"):
        return [value.__fingerprint__()]
    if any(each.__module__.partition(".")[0] in ONLOOKERS for each in kind.__mro__):
        return []
    if isinstance(value, nn.Module):
        own = {k: v for k, v in vars(value).items() if k not in IN_EVERY_MODULE}
        hooks = [x for k, v in vars(value).items() if k.endswith("_hooks") for x in v.values()]
        return [own, value._parameters, value._buffers, value._modules, hooks]
    if dataclasses.is_dataclass(value) and _is_installed(kind.__module__):
        # Only what differs from its default, so that a field that a release adds changes nothing.
        fields = [(x.name, getattr(value, x.name), x.default) for x in dataclasses.fields(value)]
        return [(k, x) for k, x, usual in fields if not (isinstance(x, CONSTANTS) and x == usual)]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if hasattr(value, "__wrapped__"):  # behind a decorator
        return [value.__wrapped__]
    try:
        recipe = value.__reduce_ex__(4)  # what a copy would be made from
    except Exception:  # an open file, say, which counts only by its type
        return []
    return [_settled(part, kind) for part in recipe]


def _settled(part: Any, kind: type) -> Any:
    """Leave out what an object has merely worked out and kept."""
    if isinstance(part, dict):
        cached = [name for name, x in vars(kind).items() if isinstance(x, cached_property)]
        return {name: x for name, x in part.items() if name not in cached}
    return list(part) if isinstance(part, Iterator) else part


def _parts_of_code(value: CodeType | FunctionType | ModuleType | type) -> list[Any]:
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, FunctionType):
        enclosed = []
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                enclosed.append(cell.cell_contents)
        if _is_installed(value.__globals__.get("__name__", "")):
            return [value.__name__, enclosed]
        named = [value.__globals__.get(name) for name in _global_names(value.__code__)]
        defaults = value.__defaults__, value.__kwdefaults__
        return [value.__code__, defaults, vars(value), enclosed, named]
    if _is_installed(value.__module__ if isinstance(value, type) else value.__name__):
        return [value.__name__]
    # Python adds some members itself, such as the number of a class's first line.
    members = [(k, v) for k, v in vars(value).items() if k[:2] != "__" or callable(v)]
    return [value.__name__, getattr(value, "__bases__", ()), members]


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _is_installed(module: str) -> bool:
    package = module.partition(".")[0]
    if package in ("course_lib", *sys.stdlib_module_names):
        return True
    where = f"{sys.modules.get(package)!r} {sys.modules.get(module)!r}"  # these show their paths
    return package != "__main__" and ("site-packages" in where or "dist-packages" in where)
