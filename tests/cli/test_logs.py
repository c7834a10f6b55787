import logging

from streamnb.cli.logs import Repeats


def record(created, line=1, level=logging.WARNING):
    fields = {"msg": f"at {created}", "pathname": "a.py", "lineno": line, "levelno": level}
    return logging.makeLogRecord(fields | {"created": created})


def test_a_repeated_warning_is_limited_and_then_counted():
    repeats, flood = Repeats(), [record(n / 100) for n in range(1000)]
    assert list(filter(repeats.filter, flood)) == flood[:10]
    assert "left out" in flood[9].repeats
    assert repeats.filter(record(11, line=2))
    assert repeats.filter(record(11, level=logging.INFO))
    assert repeats.filter(later := record(61))
    assert later.left_out == 990
