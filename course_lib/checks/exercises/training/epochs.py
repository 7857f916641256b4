"""Rebuild: the loop that makes the optimiser, follows the schedule and keeps checkpoints.

The check supplies a step that only takes notes, so that a fault in the student's own step costs
nothing here.
"""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Generator

from course_lib.checks.engine.exercise import Case, Exercise, Part, Results, Sign
from course_lib.checks.engine.inputs import sizes
from course_lib.checks.engine.mistakes import Mistakes, breaks
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.training import note_taker
from course_lib.checks.exercises.training.note_taker import ORDER, RATES, SETTINGS, WEIGHTS, rate

DEFAULTS = {"betas": [0.9, 0.999], "eps": 1e-8}
DEFAULT_RATE = 0.001


def cases(generator: Generator) -> list[Case]:
    batches, epochs = sizes(generator, 2)
    shapes = [(3, 2), (batches + 2, epochs + 2), (2, 1)]
    return [run_of(part, *shape) for part in ("loop", "rates", "kept") for shape in shapes]


def run_of(part: str, batches: int, epochs: int) -> Case:
    """Each part looks at its own share of the results."""
    steps = range(1, batches * epochs + 1)
    order = list(range(batches)) * epochs
    shares: dict[str, tuple[str, Results]] = {
        "loop": (
            "the loss at step t is 1 / t",
            {ORDER: order, SETTINGS: note_taker.PAPER, "losses": [1 / step for step in steps]},
        ),
        "rates": ("rate(t) is t / 100", {RATES: [rate(step) for step in steps]}),
        "kept": (
            "the model's one weight starts at 0 and each step adds 1",
            {WEIGHTS: [float(step) for step in steps if step % batches == 0]},
        ),
    }
    story, expected = shares[part]
    return Case(part, f"a run in which {story}", {"batches": batches, "epochs": epochs}, expected)


def rates_follow(*rules: Callable[[int, int], float]) -> Sign:
    """A rule takes the number of steps already made, and the number in an epoch."""

    def sign(case: Case, results: Results) -> bool:
        batches, epochs = case.arguments.values()
        wrong = [[rule(done, batches) for done in range(batches * epochs)] for rule in rules]
        return case.part == "rates" and any(close(results[RATES], each, 1e-6) for each in wrong)

    return sign


def follows(name: str, *rules: Callable[[int, int], Sequence[float]]) -> Sign:
    """A rule takes the numbers of batches and of epochs, and gives the result called `name`."""

    def sign(case: Case, results: Results) -> bool:
        wrong = [list(rule(*case.arguments.values())) for rule in rules]
        return results[name] != case.right[name] and results[name] in wrong

    return sign


MISTAKES = Mistakes("training-loop")
wrong_order = MISTAKES.shown_by(partial(follows, ORDER), part="loop")
wrong_rates = MISTAKES.shown_by(rates_follow, section="training-schedule")

MISTAKES.add(
    "optimiser-remade",
    "You make a new optimiser during the run. That throws away Adam's running averages, so it "
    "moves every parameter at full speed on the evidence of one batch.",
    section="training-adam",
    sign=lambda case, results: case.part == "loop" and results["optimisers"] > 1,
)


@MISTAKES.sign("default-settings", section="training-adam", part="loop")
def keeps_a_default(case: Case, results: Results) -> bool:
    """Adam still has PyTorch's default for `betas` or `eps`. The paper's values are different."""
    return any(results[SETTINGS][k] == v for k, v in DEFAULTS.items())


MISTAKES.add(
    "other-settings",
    "Your optimiser's settings are not the paper's. Check the order of the betas and the size of "
    "`eps`, and note that `AdamW` adds weight decay unless told not to.",
    section="training-adam",
    sign=breaks(note_taker.has_the_papers_settings),
)
MISTAKES.add(
    "stepped-twice",
    "You step the optimiser yourself, although `take_step` has made the whole update, so a "
    "gradient is applied twice.",
    sign=lambda case, results: case.part == "loop" and results["stepped in the loop"],
)
wrong_order(
    "epochs-miscounted",
    "You go through the batches the wrong number of times. Check where the loop over the epochs "
    "starts and ends, and that nothing returns from inside it.",
    lambda batches, epochs: [*range(batches)] * (epochs - 1),
    lambda batches, epochs: [*range(batches)] * (epochs + 1),
    lambda batches, epochs: range(batches),
)
MISTAKES.add(
    "step-never-taken",
    "You never call `take_step`, so nothing is trained. It makes the whole update for a batch.",
    sign=lambda case, results: not results[ORDER],
)
wrong_order(
    "batches-miscounted",
    "An epoch does not take exactly one step for each batch. Check the ends of the inner loop, and "
    "that it calls `take_step` once.",
    lambda batches, epochs: [*range(1, batches)] * epochs,
    lambda batches, epochs: [*range(batches - 1)] * epochs,
    lambda batches, epochs: [batches - 1] * epochs,
    lambda batches, epochs: sorted([*range(batches)] * 2) * epochs,
)


@MISTAKES.sign("batches-reordered")
def reorders_batches(case: Case, results: Results) -> bool:
    """You take the batches in another order. Here each epoch goes through all of them once, as they
    are given."""
    right = (results | case.right)[ORDER]
    return results[ORDER] != right and sorted(results[ORDER]) == sorted(right)


@MISTAKES.sign("losses-not-per-step")
def mislays_losses(case: Case, results: Results) -> bool:
    """The steps are right, but your list does not have one loss for each. It lasts for the whole
    run, and grows at every step and not at every epoch."""
    is_in_order = case.part == "loop" and results[ORDER] == case.right[ORDER]
    return is_in_order and len(results["losses"]) != len(results[ORDER])


wrong_rates(
    "rate-never-set",
    "Every step runs at the same rate. Either nothing sets the rate in Adam's `param_groups`, "
    "which is where it looks, or your count of steps never moves on.",
    lambda *_: DEFAULT_RATE,
    lambda *_: rate(1),
    section="training-loop",
)
wrong_rates(
    "stepped-once-an-epoch",
    "Your rate does not change within an epoch. The schedule counts batches: counted in epochs, a "
    "warm-up of 4,000 steps would outlast the whole run.",
    lambda done, batches: rate(done // batches + 1),
    lambda done, batches: rate(done // batches),
    lambda done, batches: rate(done - done % batches + 1),
)
wrong_rates(
    "count-restarts",
    "Your count of steps starts again with each epoch, so the warm-up is repeated and the rate may "
    "never reach its decay.",
    lambda done, batches: rate(done % batches + 1),
    lambda done, batches: rate(done % batches),
)
wrong_rates(
    "times-default-rate",
    "Your rates are multiplied by 0.001, which is Adam's default. `LambdaLR` treats a schedule as "
    "a factor on the optimiser's own rate, but ours gives the rate itself.",
    lambda done, _: DEFAULT_RATE * rate(done + 1),
    lambda done, _: DEFAULT_RATE * rate(done),
    lambda done, _: DEFAULT_RATE * rate(max(done, 1)),
)
wrong_rates(
    "off-by-one",
    "Each step gets the rate of its neighbour. The first step is number 1, although `range`, "
    "`enumerate` and PyTorch's schedulers all count from 0.",
    lambda done, _: rate(done),
    lambda done, _: rate(done + 2),
)


@MISTAKES.sign("rate-one-step-late")
def is_set_late(case: Case, results: Results) -> bool:
    """From the second step on, each step runs at the rate meant for the one before. A step's own
    rate has to be in place before the step is taken, and the first step is number 1."""
    # The first step has the rate that Adam was made with, and each other its predecessor's.
    first, *later = results[RATES] or [0]
    late = rates_follow(lambda done, _: rate(done) if done else first)
    return bool(later and first) and late(case, results)


MISTAKES.add(
    "rate-of-step-0",
    "You ask for the rate of step 0, perhaps to make the optimiser. Steps count from 1, and the "
    "paper's formula would divide by zero there.",
    section="training-schedule",
    sign=breaks(note_taker.counts_from_1),
)


@MISTAKES.sign("checkpoints-not-copied", part="kept")
def shares_the_weights(case: Case, results: Results) -> bool:
    """Every checkpoint holds the final weights. The tensors in a `state_dict()` share their memory
    with the model, so they go on changing as it trains."""
    batches, epochs = case.arguments.values()
    return results[WEIGHTS] == [batches * epochs] * epochs


MISTAKES.add(
    "checkpoints-at-other-times",
    "You keep checkpoints at the wrong moments. There is one for each epoch, taken after its last "
    "step, so look at which loop that line is in, and where.",
    sign=follows(
        WEIGHTS,
        lambda batches, epochs: range(1, batches * epochs + 1),
        lambda batches, epochs: range(0, batches * epochs, batches),
        lambda batches, epochs: range(0, batches * epochs + 1, batches),
        lambda batches, epochs: [batches * epochs],
        lambda batches, epochs: [batches * epochs] * batches * epochs,
    ),
    part="kept",
)
MISTAKES.add(
    "not-state-dictionaries",
    "What you keep is not a list of copies of `state_dict()`. That is a dictionary with the "
    "buffers as well as the parameters, and it is what `load_state_dict` takes.",
    sign=breaks(note_taker.keeps_state_dictionaries),
    error="'collections.OrderedDict' object has no attribute",
)
MISTAKES.add(
    "groups-are-a-list",
    "`param_groups` is a list, with a dictionary for each group of parameters. The rate is in "
    "those dictionaries.",
    error="list indices must be integers or slices, not str",
)
MISTAKES.add(
    "function-for-rate",
    "You give Adam the function `rate` itself. It needs a number, which is what that function "
    "returns for a step.",
    section="training-schedule",
    error="(instances of 'float' and|real number, not) 'method'",
)
MISTAKES.add(
    "step-called-wrongly",
    "`take_step` takes four arguments: the model, the optimiser, and a batch's source and target, "
    "in that order.",
    error=r"NoteTaker.__call__\(\)|The step needs (the model|a batch)",
)
MISTAKES.add(
    "results-swapped",
    "You return the checkpoints first. The losses come first, and then the checkpoints.",
    error="[dD]ict in place of a float",
)

EXERCISE = Exercise(
    name="train_for_epochs",
    parts={
        "loop": Part("the optimiser, the batches and the losses", 3),
        "rates": Part("the rate at each step", 3),
        "kept": Part("checkpoints", 2),
    },
    cases=cases,
    run=note_taker.run,
    properties=note_taker.PROPERTIES,
    mistakes=MISTAKES,
)
