"""Say why this Python can't have requirements.txt, before pip fails obscurely.

`make` runs this with whatever Python it finds, so it keeps to what old ones understand.
"""

import platform
import sys

OLDEST, NEWEST = (3, 11), (3, 13)
OLDEST_MACOS = 14  # for the pinned PyTorch


def obstacle(python, macos, machine):
    """The cause and the remedy, or None. Anywhere but on a Mac, `macos` is empty."""
    if macos and machine != "arm64":
        return (
            "PyTorch has no recent build for Intel Macs. Use Linux or, if this Mac has Apple "
            "silicon, a Python that was built for it."
        )
    if macos and int(macos.split(".")[0]) < OLDEST_MACOS:
        return f"The course's PyTorch needs macOS {OLDEST_MACOS} or later, and this is {macos}."
    if not OLDEST <= python <= NEWEST:
        oldest, newest, this = (".".join(map(str, each)) for each in (OLDEST, NEWEST, python))
        return (
            f"The course needs Python {oldest} to {newest}, and this is {this}. Install one, "
            f"and name it, as in: make install PYTHON=python{newest}"
        )
    return None


if __name__ == "__main__":
    sys.exit(obstacle(sys.version_info[:2], platform.mac_ver()[0], platform.machine()))
