"""Compiled code that reads text raises an error instead of reading past an array."""

import numpy as np
import pytest

from streamnb.compiled import code_points
from streamnb.features import characters, folding


def test_an_index_out_of_bounds_in_an_inner_loop_reaches_the_caller():
    chars, places = np.empty(3, np.int64), np.empty(3, np.int32)
    with pytest.raises(IndexError):
        folding._fold_one(code_points("я"), True, characters.table()[:128], chars, places)
