"""Set a run up: its device, its processes and its folder, with whatever that already holds."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import torch

from course_lib.devices import choose_device, choose_precision, describe
from course_lib.fast.eligibility import BLOCKS
from course_lib.files import reading
from course_lib.notices import notify
from course_lib.training.checkpoint import CHECKPOINT
from course_lib.training.folder import HISTORY_FORMAT_VERSION, Stored, sole_use, stored_run
from course_lib.training.identity import Identity
from course_lib.training.loop import Loop
from course_lib.training.memory import advice_on_memory, suitable_batch_tokens
from course_lib.training.processes import Processes, join_processes
from course_lib.training.recipe import Recipe
from course_lib.training.settings import RunSettings
from course_lib.training.state import State
from course_lib.training.task import Task
from course_lib.training.translation_loss import LOSS
from course_lib.training.update import Updater


@dataclass
class Run:
    recipe: Recipe
    settings: RunSettings
    identity: Identity
    device: torch.device
    precision: torch.dtype
    processes: Processes
    stored: Stored | None = None

    def train(self, task: Task[Any]) -> State:
        """Take the task's model to the end of the recipe, from wherever the run stands."""
        task.objective.to(self.device).train().zero_grad()
        updater = Updater(
            task.objective,
            self.recipe,
            precision=self.precision,
            pass_tokens=self.settings.pass_tokens,
            processes=self.processes,
        )
        state = State(updater, self._new_history())
        if self.stored and self.stored.checkpoint and self.settings.folder:
            with reading(self.settings.folder / CHECKPOINT):
                state.restore(self.stored.checkpoint)
        self.stored = None  # it can be gigabytes
        loop = Loop(task, state, self.recipe, self.settings, self.processes)
        if loop.progress < 1:
            self._announce(task, state)
        else:
            self.say(f"The run in {self.settings.folder} had already finished.")
        loop.train()
        return state

    def say(self, message: str) -> None:
        if self.settings.verbose and self.processes.leads:
            notify(message)

    def _new_history(self) -> dict[str, Any]:
        return {
            "format_version": HISTORY_FORMAT_VERSION,
            "settings": self.identity.settings,
            # Settled at the start, since it may depend on the device.
            "batch_tokens": self.recipe.batch_tokens or suitable_batch_tokens(self.device),
            "hardware": [],  # one entry for each start
            "train": [],
            "validation": [],
        }

    def _announce(self, task: Task[Any], state: State) -> None:
        hardware, step = describe(self.device, self.precision), state.position.step
        if self.processes.size > 1:
            hardware += f", in each of {self.processes.size} processes"
        state.history["hardware"].append({"from_step": step, "description": hardware})
        parameters = sum(x.numel() for x in state.model.parameters() if x.requires_grad)
        self.say(
            f"{f'From step {step:,}, training' if step else 'Training'} {parameters:,} parameters "
            f"on {task.about}, in batches of {state.history['batch_tokens']:,} tokens, "
            f"using {hardware}."
        )


@contextmanager
def open_run(
    recipe: Recipe,
    settings: RunSettings,
    values: dict[str, Any],
    objects: dict[str, Any],
    model: torch.nn.Module | None = None,
) -> Iterator[Run]:
    """The last three are the task's part of the run's `Identity`."""
    device, folder = choose_device(settings.device), settings.folder
    precision = choose_precision(device, settings.precision)
    common = {name: getattr(settings, name) for name in ("seed", "max_minutes", "keep_best")}
    edits = [edit for original in (*BLOCKS, LOSS) for edit in original.edits()]
    identity = Identity(
        values | common | {"recipe": asdict(recipe)}, objects | {"edits": edits}, model
    )
    with ExitStack() as stack:
        processes = stack.enter_context(join_processes(device))
        stack.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        stack.enter_context(advice_on_memory())
        run = Run(recipe, settings, identity, device, precision, processes)
        if folder is not None:
            processes.on_leader(lambda: stack.enter_context(sole_use(folder)))
            run.stored = processes.on_leader(lambda: stored_run(folder, identity, settings))
            stack.callback(identity.note_what_is_left, folder)
            if settings.resume and not run.stored:
                run.say(f"There is no run in {folder} yet, so this one starts from the beginning.")
        yield run
