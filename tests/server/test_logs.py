import json
import logging

from twodoors.server.logs import Lines, Repeats


def test_an_exception_is_logged_without_its_message():
    error = ValueError("private-unit")
    fields = {
        "msg": "failed: %s",
        "args": (error,),
        "exc_info": (ValueError, error, None),
        "levelname": "ERROR",
    }
    line = Lines().format(logging.makeLogRecord(fields))
    assert json.loads(line)["message"] == "failed: ValueError"
    assert "private-unit" not in line


def test_a_repeated_line_is_counted_instead_of_written():
    records = [logging.makeLogRecord({"msg": "down", "created": 100 + second}) for second in range(11)]
    first, last = filter(Repeats().filter, records)
    assert (first.created, last.repeats) == (100, 9)
