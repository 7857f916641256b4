"""Notice when an answer hands its work to something ready-made. This is best effort.

A forbidden name is one of these:

- a tensor operation or a function of torch or course_lib, such as "softmax";
- torch's operation alone, and not course_lib's function of that name, as "torch.layer_norm";
- a method of one of their classes, such as "LayerNorm.forward";
- an operation that is forbidden only with a certain option, as "cross_entropy(label_smoothing)".

An alias hides nothing, and a student's own function of the same name is not hit.
"""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from torch.overrides import TorchFunctionMode


@contextmanager
def watching(names: Collection[str]) -> Iterator[set[str]]:
    """Give a set that collects those of the names that are called inside the block."""
    watcher, profiler = _Watcher(names), sys.getprofile()
    if not names:
        yield watcher.called
        return
    sys.setprofile(watcher.see_python_call)
    try:
        with watcher:
            yield watcher.called
    finally:
        sys.setprofile(profiler if callable(profiler) else None)


class _Watcher(TorchFunctionMode):
    def __init__(self, names: Collection[str]) -> None:
        super().__init__()
        self.names = set(names)
        self.called: set[str] = set()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "").partition(".")[0]  # without an overload's suffix
        kwargs = kwargs or {}
        options = [key for key, value in kwargs.items() if isinstance(value, int | float) and value]
        self.called |= self.names & {name, f"torch.{name}", *(f"{name}({o})" for o in options)}
        return func(*args, **kwargs)

    def see_python_call(self, frame: FrameType, event: str, _: object) -> None:
        if event == "call" and (name := frame.f_code.co_qualname) in self.names:
            module = str(frame.f_globals.get("__name__"))
            if module.startswith(("torch.", "course_lib.")):
                self.called.add(name)
