"""Print lab 4's key for each ward NUMBER. With none, draw a number to give to a class.

python solutions/labs/ward_key.py
python solutions/labs/ward_key.py 483920 771204
"""

import secrets
from textwrap import fill, indent

import click

from course_lib.labs.faults import deal

# In the order of course_lib.labs.faults.FAULTS, which does not name them.
DIAGNOSES = {
    "leaking mask": (
        "The causal mask hid nothing. Under teacher forcing the token to be guessed is the next "
        "position's input, so the model learned to look it up, and its loss and accuracy flatter "
        "it. In a search that position doesn't exist yet. The proof is that a change to one target "
        "token reaches scores several places before it."
    ),
    "unshifted targets": (
        "The decoder was fed the very tokens that it had to predict, with no start token to push "
        "them one place along. Copying is learned almost at once, and in a search the model copies "
        "its own last token again and again. The mask is sound: a change to a target token reaches "
        "the scores for that token, and none before them."
    ),
    "no positions": (
        "The position table was all zeros. To the encoder a sentence is then a bag of tokens, so "
        "reordering the source changes no score. The model still finds the words, and the causal "
        "mask gives its decoder some sense of order, but it must guess who did what to whom."
    ),
    "no warm-up": (
        "The learning rate was at its peak from the first step. Adam's first updates move every "
        "weight by about the whole rate, and a post-norm stack answers by giving all tokens nearly "
        "the same vector, from which it seldom recovers. The code and the data are sound. The "
        "proof is in the learning rate of the run's history."
    ),
    "misaligned pairs": (
        "The German training file had lost its first line, so every sentence was paired with the "
        "next one's translation. The source was then no help, and the model learned to write "
        "German without it. The proof is in the training pairs, where a long sentence is no "
        "likelier than a short one to have a long translation."
    ),
    "no padding mask": (
        "Attention could read the padding. Batches hold sentences of similar length, so there was "
        "little of it in training, and the curves look well. But a translation now depends on what "
        "else is in its batch. The proof is that padding the source changes the scores."
    ),
    "dropout left on": (
        "Dropout ignored eval mode, as F.dropout does unless it is given `training`. The training "
        "was sound, but every use of the model is noisy. The proof is that the same input gives "
        "different scores twice running, which also sets off every other probe."
    ),
    "nothing wrong": (
        "This run had the control's code, recipe and data. It differs from the control by chance "
        "alone, which shows how large a gap must be before it counts as a symptom."
    ),
}


def key(number: int) -> dict[str, str]:
    """Each patient's diagnosis."""
    return {patient: list(DIAGNOSES)[fault] for patient, fault in deal(number).items()}


@click.command(help=__doc__.partition("\n")[0])
@click.argument("numbers", nargs=-1, type=click.IntRange(0), metavar="[NUMBER]...")
@click.option("--explain", is_flag=True, help="Add each fault's explanation, for the debrief.")
def main(numbers: tuple[int, ...], explain: bool) -> None:
    for number in numbers or [secrets.randbelow(10**6)]:
        click.echo(f"CLASS_NUMBER = {number}")
        for patient, diagnosis in key(number).items():
            click.echo(f"  {patient}: {diagnosis}")
            if explain:
                click.echo(indent(fill(DIAGNOSES[diagnosis], 90), "     "))


if __name__ == "__main__":
    main()
