"""Turn a cell into plain Python, without running the shell commands and magics in it.

IPython's `TransformerManager` does another job. It hides the Python under `%time` and `%%time` in a
string, where no answer would be found; it drops lines, so that errors would cite the wrong ones;
and it leaves a bare `pip install` as a syntax error. Nor is IPython part of the light install.
"""

import ast
import re
import textwrap
import warnings

# These magics only time or silence the Python that follows them.
WRAPPERS = re.compile(r"%%(time|timeit|capture|prun)\b")
MAGIC = re.compile(r"(\w+\s*=\s*)?[!%]|\?|[\w.]+\?\??$|(pip|conda)\s+install\b")
TIMED = re.compile(r"^(\w+\s*=\s*)?%time\s+")
MOST_MAGICS = 200  # in one cell, which is parsed again for each


def plain_python(source: str) -> str:
    """Line numbers stay as they were. A real syntax error is left for Python to report."""
    lines = textwrap.dedent(source).split("\n")
    first = next((line for line in lines if line.strip()), "")
    if first.startswith("%%") and not WRAPPERS.match(first):
        return ""
    # Only a line that Python rejects is touched: one inside a string or a bracket is safe.
    for _ in range(MOST_MAGICS):
        index = _first_bad_line(lines)
        if index is None or not MAGIC.match(lines[index].strip()):
            break
        line = lines[index].strip()
        indent = lines[index][: lines[index].index(line)]
        lines[index] = indent + (TIMED.sub(r"\1", line) if TIMED.match(line) else "pass")
        while line.endswith("\\") and index + 1 < len(lines):
            index += 1
            line, lines[index] = lines[index].strip(), ""
    return "\n".join(lines)


def _first_bad_line(lines: list[str]) -> int | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse("\n".join(lines))
    except SyntaxError as error:
        return min(error.lineno or 1, len(lines)) - 1
    except (ValueError, RecursionError, MemoryError):  # a null byte, or absurd nesting
        pass
    return None
