"""Put text in the order in which it is read, where bidirectional controls show it in another.

This is the part of Unicode's bidirectional algorithm that can disguise text. Each character gets a level,
which is odd where the display runs against the text's main script, and runs at odd levels are reversed.
Only the characters that an override forces, and the controls themselves, keep an odd level. So words of
any script that are merely embedded or isolated keep their order.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.jit.decorators import Codes, int64, kernel, loop, step
from streamnb.text import characters as c

Places = NDArray[np.int32]

# Unicode's abbreviations: Left or Right, then Mark, Embedding, Override or Isolate. PDF and PDI are pops,
# which close the last embedding or override, and the last isolate.
_LRM, _RLM, _ALM = 0x200E, 0x200F, 0x061C
_LRE, _RLE, _PDF, _LRO, _RLO = range(0x202A, 0x202F)
_LRI, _RLI, _FSI, _PDI = range(0x2066, 0x206A)
_DEPTH = 125  # Unicode's limit on levels: deeper controls have no effect.


@step
def is_control(code: int) -> bool:
    """Whether it opens or closes an embedding, an override or an isolate."""
    return (_LRE <= code <= _RLO) | (_LRI <= code <= _PDI)


@kernel
def reading_order(codes: Codes, table: c.Entries) -> Places:
    """The offset of each character that is read first, second and so on."""
    order, levels = np.empty(len(codes), np.int32), np.empty(len(codes), np.int32)
    _set_levels(codes, table, levels, np.empty((_DEPTH + 1, 2), np.int32))
    deepest = 0
    for i in range(len(codes)):
        order[i], deepest = i, max(deepest, int64(levels[i]))
    for level in range(deepest, 0, -1):
        start = 0
        for end in range(len(codes) + 1):
            if end == len(codes) or levels[end] < level:
                for i in range((end - start) // 2):
                    order[start + i], order[end - 1 - i] = order[end - 1 - i], order[start + i]
                start = end + 1
    return order


@step
def _direction(code: int, table: c.Entries) -> int:
    """1 for a letter that is written from the left, -1 from the right, and 0 for anything else."""
    if not table[code] & (c.LATIN | c.LETTER | c.IDEOGRAPH):
        return 0
    return -1 if 0x590 <= code < 0x900 or 0xFB1D <= code < 0xFF00 or 0x1E800 <= code < 0x1F000 else 1


@loop
def _set_levels(codes: Codes, table: c.Entries, levels: Places, stack: Places) -> None:
    """Fill `levels`. `stack` is room for a row for each open control: its level, and the control."""
    lead = stack[0, 0] = stack[0, 1] = 0
    for code in codes:
        lead += _direction(code, table)
    main = -1 if lead < 0 else 1
    depth = ignored = coming = 0  # open controls, those past the limit, and where the next control is
    for i, code in enumerate(codes):
        if code == ord("\n"):
            # A line end closes all controls, except in a web page, where it is a blank. If the next control
            # is a pop, the author meant them to stay open.
            coming = max(coming, i)
            while coming < len(codes) and not is_control(codes[coming]):
                coming += 1
            if coming == len(codes) or codes[coming] not in (_PDF, _PDI):
                depth = ignored = 0
        elif code in (_PDF, _PDI):
            if ignored:
                ignored -= 1
            elif code == _PDI or stack[depth, 1] < _LRI:
                while code == _PDI and depth and stack[depth, 1] < _LRI:
                    depth -= 1
                depth = max(depth - 1, 0)
        level, opener = stack[depth, 0], stack[depth, 1]
        forced = opener in (_LRO, _RLO) and _direction(code, table) != -main
        levels[i] = level + (level & 1 and not (forced or is_control(code) or code in (_LRM, _RLM, _ALM)))
        if is_control(code) and code not in (_PDF, _PDI):
            against = code in (_RLE, _RLO, _RLI) if main > 0 else code in (_LRE, _LRO, _LRI)
            level += 1 + (level & 1 == against)
            if ignored or level > _DEPTH:
                ignored += 1
            else:
                depth += 1
                stack[depth, 0], stack[depth, 1] = level, code
