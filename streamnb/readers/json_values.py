"""Cut JSON that is not one record a line into its records: an array, or objects over several lines."""

import re
from collections.abc import Iterable, Iterator

from streamnb.readers.streams import DamagedError

_MAX_DEPTH = 10_000
"""Far beyond what the decoder accepts. Each bracket costs a turn of a loop, so endless ones must not."""
# A line end is not allowed in a string. Ending the string there confines a lost quote to its line.
_STRING = rb'"(?:[^"\\\n]++|\\.)*+'
_FLAT_OBJECT = rb'\{(?:[^"{}\[\]]++|%s")*+\}' % _STRING
"""Most records are one, and so cost a single turn."""
_TOKEN = re.compile(rb'%s|%s(?:["\n]|(?P<unfinished>\\?\Z))|[{}\[\],]' % (_FLAT_OBJECT, _STRING), re.DOTALL)
BLANK = b" \t\r\n\xef\xbb\xbf"  # files that were joined keep their byte-order marks


def split_values(chunks: Iterable[bytes], limit: int) -> Iterator[list[bytes]]:
    """The values that each chunk completes. Of one that is over the limit, only that much is held.

    Only brackets, commas and quotes are followed: whether a value is valid is for its decoder to say.
    Raises `DamagedError` if the input ends too early.
    """
    held, open_string, in_array, depth, count = bytearray(), b"", False, 0, 0
    for chunk in chunks:
        data, start, open_string = open_string + chunk, len(open_string), b""
        values = []
        for token in _TOKEN.finditer(data):
            mark, end = data[token.start()], token.end()
            if mark == ord('"'):
                open_string = b"" if token["unfinished"] is None else b'"' + token["unfinished"]
            elif not depth and mark in (b",]" if in_array else b",["):
                in_array ^= mark != ord(",")
                values.append(b"".join((held, data[start : token.start()])))
                held, start = bytearray(), end
            elif mark != ord(","):
                depth = max(0, depth + (mark in b"{[") - (data[end - 1] in b"}]"))
                if not depth:
                    values.append(b"".join((held, data[start:end])))
                    held, start = bytearray(), end
                elif depth > _MAX_DEPTH:
                    break
        if len(held) <= limit:
            held += data[start : start + limit + 1 - len(held)]
        values = [value for value in values if value.strip(BLANK)]
        count += len(values)
        yield values
        if depth > _MAX_DEPTH:
            raise DamagedError(f"record {count + 1} is nested too deeply to read on")
    if in_array or held.strip(BLANK):
        raise DamagedError(f"the JSON is cut short, or lacks a bracket, after {count:,} records")
