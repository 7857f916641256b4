"""Tiny Shakespeare: plays in the public domain, gathered for Karpathy's char-rnn (2015)."""

from course_lib.data.downloads import locate

COMMIT = "6f9487a6fe5b420b7ca9afb0d7c078e37c1d1b4e"
URL = f"https://raw.githubusercontent.com/karpathy/char-rnn/{COMMIT}/data/tinyshakespeare/input.txt"
SHA256 = "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed"
REMEDY = "Put input.txt in FOLDER/shakespeare and set COURSE_DATA=FOLDER, or give a text of yours."


def load_shakespeare() -> dict[str, str]:
    """Split as nanoGPT splits it, so that scores can be compared."""
    text = locate("shakespeare", URL, SHA256, REMEDY).read_text(encoding="ascii")
    cut = int(0.9 * len(text))
    return {"train": text[:cut], "test": text[cut:]}
