from datetime import UTC, datetime
from itertools import count, islice

import pytest

from twodoors.errors import InvalidError
from twodoors.tabular import read_lines, read_table


def rows(text, required=("arm", "value")):
    return list(read_lines(text.splitlines(keepends=True), "t.csv", required))


def column(*cells, separator=";"):
    return rows(f"arm{separator}value\n" + "".join(f"a{separator}{cell}\n" for cell in cells))


@pytest.mark.parametrize(
    "text",
    [
        "arm,value\na,0.5\nb,1200\n",
        "\ufeffarm,value\r\na,0.5\r\nb,1200",
        "ARM;Value\na;0,5\nb;1.200\n",
        'Value\t Arm \tnote\n50%\ta\t"two\nlines"\n1 200\tb\n',
        'Report, March\n\narm, value\na, .5\n,\n\nb, "1,200"\n',
        "sep=|\narm|value\na|5E-01\narm|value\nb|$1,200.00|\n",
        '{"Arm": "a", "value": 0.5}\n\n{"value": "1200", "arm": "b"}\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    path = tmp_path / "t.csv"
    path.write_bytes(text.encode())
    read = [(row.text("arm"), row.number("value")) for row in read_table(path, ["arm", "value"])]
    assert read == [("a", 0.5), ("b", 1200)]


@pytest.mark.parametrize(
    ("cell", "value"),
    [("TRUE", 1), ("no", 0), ("−3", -3), ("(4.50)", -4.5), ("1.234.567,8", 1234567.8), ("1'234", 1234),
     ("12,5 %", 0.125), ("0,125", 0.125), ("1,23,456", 123456)],
)  # fmt: skip
def test_numbers_are_read_as_typed(cell, value):
    assert column(cell)[0].number("value") == value


@pytest.mark.parametrize("cell", ["inf", "nan", "1e999", "1,2,3", "1_0", "%", "", "12 apples"])
def test_what_is_no_finite_number_is_refused(cell):
    with pytest.raises(InvalidError, match="line 2: value is"):
        column(cell)[0].number("value")


def test_an_ambiguous_number_names_its_line_value_and_fix():
    with pytest.raises(InvalidError, match=r'line 3: value is "1.234".*Write 1.2340 or 1234'):
        column("7", "1.234")[1].number("value")


def test_a_later_value_settles_an_ambiguous_number():
    assert column("1.234", "2,5")[0].number("value") == 1234
    assert column("1.234", "2.5")[0].number("value") == 1.234


def test_a_count_takes_its_marks_for_thousands():
    assert [row.count("value") for row in column("1,000", "12.345", "7")] == [1000, 12345, 7]
    assert [row.count("value") for row in column("1.000", "12.345")] == [1000, 12345]
    with pytest.raises(InvalidError, match="whole number"):
        column("2.5")[0].count("value")


@pytest.mark.parametrize(
    "cell",
    ["2026-03-31T18:00:00Z", "2026-03-31 20:00+02:00", "31.03.2026 18:00", "3/31/26 6:00 PM", "46112.75",
     "2026/03/31 18:00:00 UTC", "Tue, 31 Mar 2026 13:00:00 -0500", "March 31st, 2026 6:00 pm",
     "1774980000000"],
)  # fmt: skip
def test_dates_are_read_as_typed(cell):
    assert column(cell)[0].time("value") == datetime(2026, 3, 31, 18, tzinfo=UTC).timestamp()


def test_day_and_month_are_never_guessed():
    assert column("01/02/2026", "13/02/2026")[0].time("value") == datetime(2026, 2, 1, tzinfo=UTC).timestamp()
    with pytest.raises(InvalidError, match=r'line 2: value is "01/02/2026".*2026-03-31'):
        column("01/02/2026")[0].time("value")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n", "has no rows"),
        ("arm,clicks\na,1\n", 'no column "value". Line 1 has "arm", "clicks"'),
        ('{"arm": "a"}\n', 'no column "value"'),
        ("arm,value,Value\na,1,2\n", '2 columns are named "value"'),
        ("Title\narm,value\na,0,5\n", "line 3: it has 3 cells"),
        ('arm,value\n"a,1\nb,2\n', "line 2: this is not CSV"),
        ('{"arm": "a", "value": 1}\n{"arm"\n', "line 2: this is not a JSON object"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(text, message):
    with pytest.raises(InvalidError, match=message):
        rows(text)


def test_a_table_is_streamed():
    endless = (f'{{"arm": {n}}}' for n in count())
    assert [row.text("arm") for row in islice(read_lines(endless, "t", ["arm"]), 2)] == ["0", "1"]
