"""Check an answer that is an `nn.Module`: build it, list its parameters, set them, run it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from course_lib.checks.engine.exercise import Answer, Diagnosis, Failure, Results, Run, Tensors
from course_lib.checks.engine.forms import WrongForm, kind_of, name_tensors
from course_lib.checks.engine.inputs import normal
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import leaves


def as_module(built_from: Sequence[str], returns: Sequence[str]) -> Run:
    """The arguments named in `built_from` go to the constructor, and the others to `forward`.

    Two more have a meaning of their own. `parameters` holds a tensor for each parameter's name,
    and a case without it is about the module's `structure`. `training` is False if it is absent.
    """

    def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
        module = construct(answer, *(arguments[name] for name in built_from))
        settings = {*built_from, "parameters", "training"}
        inputs = [value for name, value in arguments.items() if name not in settings]
        if "parameters" not in arguments:
            return structure_when_new(module, inputs)
        set_parameters(module, arguments["parameters"])
        module.train(arguments.get("training", False))
        return name_tensors(returns, module(*inputs))

    return run


def construct(answer: Answer, *arguments: Any) -> nn.Module:
    if isinstance(answer, nn.Module):
        raise WrongForm("check needs your class itself, not a module that was made from it.")
    module = answer(*arguments)
    if not isinstance(module, nn.Module):
        raise WrongForm(f"Your class should make an nn.Module, but it made {kind_of(module)}.")
    return module


def structure(module: nn.Module, inputs: Sequence[Any]) -> Results:
    """Which parameters a module has, and any that an optimiser would never be told about."""
    named = dict(module.named_parameters(remove_duplicate=False))
    roles = defaultdict(list)
    for name in sorted(named):
        roles[id(named[name])].append(name)
    unregistered = any(id(each) not in roles for each in _parameters_in_attributes(module))
    made: list[str] = []
    with (
        register_module_parameter_registration_hook(lambda _, name, __: made.append(name)),
        suppress(Exception),  # the cases that run `forward` will report it
    ):
        module(*inputs)
    return {
        "parameter shapes": dict(sorted(shapes_of(module).items())),
        "shared parameters": sorted(names for names in roles.values() if len(names) > 1),
        "frozen parameters": [name for name in sorted(named) if not named[name].requires_grad],
        "has unregistered layers": unregistered,
        "makes layers in forward": bool(made),
    }


def structure_when_new(module: nn.Module, inputs: Sequence[Any]) -> Results:
    """A module that has just been built should also have the default dtype."""
    others = [name for name, x in module.named_parameters() if x.dtype != torch.get_default_dtype()]
    return structure(module, inputs) | {"parameters of another dtype": others}


def shapes_of(module: nn.Module) -> dict[str, list[int]]:
    return {name: list(x.shape) for name, x in module.named_parameters(remove_duplicate=False)}


def parameter_shapes(results: Results) -> dict[str, list[int]]:
    """Empty, unless these are the results of `structure`."""
    return results.get("parameter shapes", {})


def shared_names(results: Results) -> list[list[str]]:
    """Each group of names that stand for one parameter, if these are results of `structure`."""
    return results.get("shared parameters", [])


def _parameters_in_attributes(module: nn.Module) -> Iterator[nn.Parameter]:
    for _, leaf in leaves([vars(each) for each in module.modules()]):
        if isinstance(leaf, nn.Module):
            yield from leaf.parameters()
        elif isinstance(leaf, nn.Parameter):
            yield leaf


def set_parameters(module: nn.Module, values: Tensors) -> None:
    """Copy the values in, and put the module's own parameters in their place in `values`.

    There the probe finds their gradients, and notices if `forward` changes them.
    """
    shapes = {name: list(value.shape) for name, value in values.items()}
    if problem := _misfit(shapes_of(module), shapes):
        raise WrongForm(f"The check could not set your module's parameters. {problem}")
    for dtype in {value.dtype for value in values.values()}:
        module.to(dtype)
    with torch.no_grad():
        for name in values:
            values[name] = module.get_parameter(name).copy_(values[name])


def draw_parameters(module: nn.Module, generator: Generator) -> Tensors:
    """Values for a module's parameters, with no gain left at 1 and no bias at 0 to hide a fault."""
    drawn: dict[int, Tensor] = {}
    for each in module.parameters():
        spread = each.size(-1) ** -0.5 if each.dim() > 1 else 0.4
        drawn[id(each)] = spread * normal(generator, *each.shape)
    named = module.named_parameters(remove_duplicate=False)
    return {name: drawn[id(each)] + name.endswith("gain") for name, each in named}


def explain_structure(name: str, actual: Any, expected: Any) -> Failure | None:
    """Put into words how one of the results of `structure` differs from what it should be."""
    if name == "parameter shapes":
        return Failure(_misfit(actual, expected))
    if name == "shared parameters":
        groups = [" and ".join(names) for names in _wrongly_shared(actual, expected)]
        if groups:
            return Failure(f"These are one and the same parameter, and should not be: {groups[0]}.")
        wanted = next(names for names in expected if names not in actual)
        return Failure(f"These should be one and the same parameter: {' and '.join(wanted)}.")
    if name == "frozen parameters":
        return Failure(f"Training could not change {_some(actual)}: `requires_grad` is False.")
    if name == "parameters of another dtype":
        return Failure(f"A new module's `{actual[0]}` should be float32, like the model around it.")
    if name == "has unregistered layers":
        return Failure("Your module holds layers that are missing from its `parameters()`.")
    if name == "makes layers in forward":
        return Failure("Your `forward` creates parameters.")
    return None


def misfit_parameters(actual: Results, expected: Results) -> Diagnosis | None:
    """Name the way in which a module's parameters differ, if these are results of `structure`."""
    yours, right = parameter_shapes(actual), parameter_shapes(expected)
    lacks, extra = [x for x in right if x not in yours], [x for x in yours if x not in right]
    misshapen = [name for name in right if yours.get(name, right[name]) != right[name]]
    if lacks and sorted(yours.values()) == sorted(right.values()):
        words = f"Your parameters are the right size, but {_some(extra)} has the wrong name."
        return Diagnosis("parameter-misnamed", f"{words} Trained weights are loaded by name.")
    if lacks and not extra:
        return Diagnosis(
            "parameter-missing",
            f"You never register {_some(lacks)}. It has to be an `nn.Parameter`, or belong to a "
            "layer, and be stored on `self`. Arithmetic on a parameter gives a plain tensor back.",
        )
    if extra and not lacks:
        words = f"You make {_some(extra)} a parameter, and this module should not learn that."
        return Diagnosis("parameter-extra", words)
    if swapped := [name for name in misshapen if yours[name] == right[name][::-1]]:
        words = f"You give the two sizes of `{swapped[0]}` in the wrong order."
        return Diagnosis("parameter-sizes-swapped", words)
    if misshapen:
        words = f"You build `{misshapen[0]}` from the wrong sizes."
        return Diagnosis("parameter-misshapen", words)
    if shared := _wrongly_shared(shared_names(actual), shared_names(expected)):
        words = f"You use one parameter as both `{shared[0][0]}` and `{shared[0][1]}`."
        return Diagnosis("parameter-shared", f"{words} A second name for a layer is not a copy.")
    if frozen := actual.get("frozen parameters"):
        words = f"You switch off the gradient of {_some(frozen)}, so it would never be trained."
        return Diagnosis("parameter-frozen", words)
    if other := actual.get("parameters of another dtype"):
        words = f"You make `{other[0]}` in another dtype than float32, as NumPy's numbers are."
        return Diagnosis("parameter-dtype", f"{words} The next layer would refuse your output.")
    return None


def _wrongly_shared(actual: list[list[str]], expected: list[list[str]]) -> list[list[str]]:
    """A group that only lacks some of its members is right as far as it goes."""
    return [names for names in actual if not any({*names} <= {*right} for right in expected)]


def _misfit(actual: dict[str, list[int]], expected: dict[str, list[int]]) -> str:
    lacks = [name for name in expected if name not in actual]
    extra = [name for name in actual if name not in expected]
    sentences = [f"Your module has no parameter called {_some(lacks)}."] if lacks else []
    sentences += [f"There should be no parameter called {_some(extra)}."] if extra else []
    sentences += [
        f"`{name}` should have shape {tuple(shape)}, not {tuple(actual[name])}."
        for name, shape in expected.items()
        if actual.get(name, shape) != shape
    ][:2]
    return " ".join(sentences)


def _some(names: Sequence[str]) -> str:
    *first, last = [f"`{name}`" for name in names[:4]]
    listed = f"{', '.join(first)} or {last}" if first else last
    return f"{listed} (and {len(names) - 4} more)" if len(names) > 4 else listed


def structure_mistakes(section: str, *, has_layers: bool = True) -> Mistakes:
    """The mistakes that any module can make."""
    mistakes = Mistakes(section)
    if has_layers:
        mistakes.add(
            "plain-list",
            "You keep layers in a plain list or dict. PyTorch does not look inside those, so "
            "their weights would never be trained, saved or moved to a GPU.",
            sign=lambda case, results: results.get("has unregistered layers", False),
        )
    mistakes.add(
        "layers-made-in-forward",
        "You create layers inside `forward`. They get new random weights at every call, so "
        "nothing that they learn could last.",
        sign=lambda case, results: results.get("makes layers in forward", False),
    )
    mistakes.add(
        "super-not-called",
        "You assign a layer or a parameter before `nn.Module` has set itself up. The parent "
        "class's constructor has to run first.",
        error=r"before Module.__init__\(\) call",
    )
    return mistakes
