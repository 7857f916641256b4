"""Join JavaScript modules into one plain script, because a page on file:// may not load modules.

It understands just what the explorer's scripts use: `import { a, b } from "./file.js";`, and
`export` before a declaration. The modules end up in one scope, so their names must differ.

An import map can't replace this, since workers ignore it, and bundlers such as esbuild come by npm.
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from course_lib.errors import CourseError

IMPORT = re.compile(r'^import \{(?:\s*\w+,)*\s*\w*\s*\} from "(\.[^"]+)";\n', re.MULTILINE)
EXPORT = re.compile(r"^export (?=const |class |function )", re.MULTILINE)
DECLARED = re.compile(r"^(?:const|let|class|function) (\w+)", re.MULTILINE)


def bundle(entry: Path, setup: dict[str, Any]) -> str:
    """A script that calls the entry's `start(setup)`, and leaves no global name behind."""
    modules: dict[Path, str] = {}

    def include(file: Path) -> None:
        text = file.read_text(encoding="utf-8")
        for imported in IMPORT.findall(text):
            if (path := (file.parent / imported).resolve()) not in modules:
                include(path)
        modules[file] = EXPORT.sub("", IMPORT.sub("", text))
        if odd := re.search(r"^(import|export)\b.*", modules[file], re.MULTILINE):
            raise CourseError(f"{file.name}: the explorer's bundler can't handle `{odd[0]}`.")

    include(entry.resolve())
    code = "\n".join(modules.values())
    if twice := [name for name, count in Counter(DECLARED.findall(code)).items() if count > 1]:
        raise CourseError(f"Two of the explorer's scripts declare {twice[0]}. Rename one.")
    return f'(() => {{\n"use strict";\n{code}\nstart({json.dumps(setup)});\n}})();\n'
