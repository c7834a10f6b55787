"""Compiled code that reads text raises an error instead of reading past an array."""

import pytest

from streamnb.features import folding
from streamnb.jit.decorators import code_points
from streamnb.text import characters


def test_an_index_out_of_bounds_in_an_inner_loop_reaches_the_caller():
    with pytest.raises(IndexError):
        folding.fold_one(code_points("я"), True, characters.table()[:128])
