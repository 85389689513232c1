"""Tables as spreadsheets save them."""

import pytest
from feeding import TABLE, fed, from_file

from tfinspect import UsageError


@pytest.mark.parametrize(
    "content",
    [
        "1,2.5,3\n-4,5000,0.25",
        "\ufeffa;b;c\r\n1;2,5;3\r\n\r\n-4;5.000;0,25\r\n",
        'Report 2024\nExported,12\n\n"a, b",b,c\n"1","2.5","3"\n-4,"5,000",.25\n,,\n',
        "sep=|\n1|2.5|3\n\u22124|5E+03|+0.25\n",
        "größe\tb\tc\n1\t2,5\t3\n-4\t5 000\t0,25\n".encode("cp1252"),
        "a\tb\tc\r1\t2.5\t3\r-4\t5000\t0.25\r".encode("utf-16"),
        "°C;b;c\n1;2,5;3\n-4;5\u00a0000;0,25\n".encode("cp1252"),
        "# written by savetxt\n  1.0   2.5 3\n -4 5e3 0.25\n",
        ",0,1,2\n0,1,2.5,3\n1,-4,5000,0.25\n",
        "# Source: a; b\n```\n\uff11,2.5,3\n(4),5000,0.25\n```\n",
        ",1, 2.5 ,3,\n,-4,5000,0.25,\n",
        '"1","2,5","3"\n"-4","5000","0,25"\n',
    ],
)
@pytest.mark.parametrize("shape", [None, (None, 3)])
def test_tables_as_spreadsheets_save_them(content, shape):
    assert from_file("x.csv", content, "float64", shape) == TABLE


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("1,2,3\n4,,6\n", "line 2, column 2 is empty"),
        ("1,2,3\n4,5\n", "line 2, column 3 is empty"),
        ("a,b,c\n1,2,\n4,5,\n", "line 2, column 3 is empty"),
        ("1,2x,3\n4,5,6\n", "line 1, column 2: '2x' is not a number"),
        ("N/A\n1\n2\n", "line 1, column 1"),
        ("1,2\n3,4\nTotal,6\n", "line 3"),
        ("1;1.234\n2;3\n", "line 1: 1.234 is ambiguous.*decimal='.' or decimal=','"),
        ("1,5;2.5\n", "line 1, column 2"),
        ("5%,1\n", "not a number"),
        ("a,b\n", "no row of numbers"),
        ("\n", "empty"),
    ],
)
def test_a_doubtful_table_names_the_line_and_the_cause(content, says):
    with pytest.raises(UsageError, match=says):
        from_file("x.csv", content)


def test_tables_fit_their_input():
    assert from_file("x.csv", "1;1.234\n", decimal=",") == [[1, 1234]]
    assert from_file("x.csv", "id\n9007199254740993\n2\n", "int64", (None,)) == [2**53 + 1, 2]
    assert from_file("x.csv", "1,2,3,4\n", "int32", (None, 2, 2)) == [[[1, 2], [3, 4]]]
    assert from_file("x.csv", "1,5\n2,25\n", "float32", (None, 1)) == [[1.5], [2.25]]
    assert from_file("x.txt", "a b\r\nc\r\n", "string", (None,)) == [b"a b", b"c"]
    assert from_file("x.csv", '"a,b",c\n', "string", (None, 2)) == [[b"a,b", b"c"]]


@pytest.mark.parametrize(("shape", "expected"), [((None, 1), [[1.2], [3.4]]), ((None,), [1.2, 3.4])])
def test_a_comma_in_one_column_is_never_read_in_silence(caplog, shape, expected):
    assert from_file("x.csv", "1,2\n3,4\n", "float64", shape, decimal=",") == expected
    assert not caplog.text
    assert from_file("x.csv", "size\n1,2\n3,4\n", "float64", shape) == expected
    assert all(words in caplog.text for words in ("1,2 on line 2 is 1.2", "two columns", "decimal=','"))


@pytest.mark.parametrize(
    ("content", "decimal", "says"),
    [
        ("1,2\n3,4\n", ".", r"shape \[2,2\]"),
        ("a,b\n1,2\n3,4\n", None, r"shape \[2,2\]"),
        ("sep=,\n1,2\n3,4\n", None, r"shape \[2,2\]"),
        ("1,234\n12\n", None, "line 1: 1,234 is ambiguous"),
    ],
)
def test_a_comma_that_is_not_surely_decimal(content, decimal, says):
    with pytest.raises(UsageError, match=says):
        from_file("x.csv", content, "float64", (None, 1), decimal=decimal)


@pytest.mark.parametrize(("name", "dtype"), [("x.csv", "float32"), ("x.csv", "string"), ("x.txt", "string")])
def test_the_header_that_pandas_gives_a_series_gets_a_note(caplog, name, dtype):
    assert len(from_file(name, "0\n7\n8\n", dtype, (None,))) == 3
    assert "header" in caplog.text


@pytest.mark.parametrize("content", ["size\n\n1\n2\n", '1\n2\n""\n'])
def test_a_value_missing_from_one_column_gets_a_note(caplog, content):
    assert from_file("x.csv", content, "float32", (None,)) == [1, 2]
    assert "write nan" in caplog.text


def test_an_empty_text_file(caplog):
    with pytest.raises(UsageError, match="empty"):
        from_file("x.txt", "\n", "string", (None,))
    assert (from_file("x.txt", "", "string", ()), from_file("x.bin", "", "string", ())) == (b"", b"")
    assert caplog.text.count("is empty") == 2


@pytest.mark.parametrize("shape", [None, (None,), (None, 1)])
def test_one_column_of_text_keeps_its_punctuation(shape):
    found = from_file("x.csv", 'good\r\nbad; 2 | 3, or\t4\r\n"a ""b"",\nc"\r\n""\r\n"so" so\r\n', "string", shape)
    expected = [b"good", b"bad; 2 | 3, or\t4", b'a "b",\nc', b"", b'"so" so']
    assert found == (expected if shape == (None,) else [[each] for each in expected])


def test_columns_of_text_are_parted_by_the_mark_that_every_row_has():
    assert from_file("x.csv", "a; b,c\nd,e\n", "string", (None, 2)) == [[b"a; b", b"c"], [b"d", b"e"]]
    assert from_file("x.csv", "a, b;c\nd;e\n", "string", (None, 2)) == [[b"a, b", b"c"], [b"d", b"e"]]
    assert from_file("x.csv", "a,b,\nc,,\n", "string", (None, 2)) == [[b"a", b"b"], [b"c", b""]]
    assert from_file("x.csv", "a; b\nc\n", "string") == [[b"a; b"], [b"c"]]
    assert from_file("x.csv", '1,"a"\n2,b\n', "string", (None,)) == [b'1,"a"', b"2,b"]
    with pytest.raises(UsageError, match="line 2 has 3 cells"):
        from_file("x.csv", "a,b\nc,d,e\n", "string", (None, 2))


def test_sentences_for_an_input_of_one_column():
    assert fed("good film", "string", (None, 1)) == [[b"good film"]]
    assert fed('["a", "b"]', "string", (None, 1)) == [[b"a"], [b"b"]]
