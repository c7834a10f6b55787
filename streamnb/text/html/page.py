"""Turn one HTML part into its visible text, hidden text, markup and link hosts."""

import re
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from streamnb.text.html.layout import COLUMNS, lay_out
from streamnb.text.html.styles import Sheet, look
from streamnb.text.html.tokens import tokenize
from streamnb.text.spacing import squeeze

_HOST = re.compile(
    r"^(?:(?:https?:|ftp:)[/\\]*+|[/\\]{2}|mailto:(?=[^@\n]*+@)|(?=www\.))(?:[^/\\?#\n]*@)?([^\s/\\?#:@]{1,253})",
    re.M,
)
_NO_SHEET = Sheet("")


class Page(NamedTuple):
    text: str
    hidden: str
    markup: str
    hosts: list[str]


def read_page(html: str) -> Page:
    text, tags, lists = tokenize(np.frombuffer(html.encode(), np.uint8))
    distinct, markup, links, source = lists.tobytes().decode(errors="ignore").split("\0")
    sheet = Sheet(source) if source else _NO_SHEET
    rows = b"".join(map(sheet.look if sheet.rules else look, distinct.split("\n")))
    seen, hidden = lay_out(text, tags, np.frombuffer(rows, np.int32).reshape(-1, COLUMNS), sheet.background)
    hosts = _HOST.findall("\n".join(dict.fromkeys(links.split("\n"))))
    return Page(
        squeeze(seen),
        squeeze(hidden),
        markup.rstrip(),
        ["".join(unquote(host).lower().split()) if "%" in host else host for host in hosts],
    )
