"""Rows from TMX, the format in which translators' tools exchange their memories."""

import re
from pathlib import Path
from typing import Any

from lxml import etree

from course_lib.data.own.records import table_of_records
from course_lib.data.own.table import Table
from course_lib.errors import CourseError

LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
FORMATTING = ("{*}bpt", "{*}ept", "{*}it", "{*}ph", "{*}ut")  # these hold codes, and no words


def is_markup(text: str) -> bool:
    return bool(re.match(r"\s*<(\?xml|!doctype|tmx|html)\b", text, re.IGNORECASE))


def read_tmx(path: Path, text: str) -> Table:
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False)
    if "<tmx" not in text:
        raise CourseError(f"{path} is a web page, or XML that is not TMX. Give a table of pairs.")
    try:
        root = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError as error:
        raise CourseError(f"{path} is not valid TMX ({error.msg}).") from error
    etree.strip_elements(root, *FORMATTING, with_tail=False)
    units = ((unit.sourceline, _sentences(unit)) for unit in root.iter("{*}tu"))
    return table_of_records(path, "TMX", units)


def _sentences(unit: Any) -> dict[str, str]:
    return {
        variant.get(LANGUAGE, variant.get("lang", "")).lower(): "".join(segment.itertext())
        for variant in unit.iter("{*}tuv")
        for segment in variant.iter("{*}seg")
    }
