"""Show a default that has no written form, such as a dataclass's `<factory>`, as three dots.

Sphinx cannot parse a signature that holds one, and prints it raw, on one line and with no links.
"""

import re
from typing import Any

from sphinx.application import Sphinx


def without_reprs(*event: Any) -> tuple[str | None, str | None]:
    *_, signature, returns = event
    return signature and re.sub(r"(?<=[= ])<[^>]+>+", "...", signature), returns


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-signature", without_reprs)
