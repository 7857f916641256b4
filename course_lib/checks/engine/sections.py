"""The sections of the book that a diagnosis can cite."""

import json
from pathlib import Path

TITLES = Path(__file__).with_name("section_titles.json")  # book/copy_section_titles.py writes it
SECTIONS: dict[str, tuple[str, str]] = {
    label: (chapter, title)
    for chapter, titles in json.loads(TITLES.read_bytes()).items()
    for label, title in titles.items()
}


def where_to_read(label: str) -> str:
    chapter, title = SECTIONS[label]
    return f"See “{title}” in chapter {int(chapter[:2])}."
