"""Tables as spreadsheets save them."""

import pytest
from feeding import TABLE, from_file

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
