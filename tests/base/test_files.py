"""The encodings of the user's text files."""

import pytest
from graphs import DIGITS, MOOD
from hypothesis import given
from hypothesis import strategies as st

from tfinspect import UsageError
from tfinspect.base import files
from tfinspect.feeds import tables

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", UNICODE)
def test_each_form_of_unicode_gives_the_same_text(encoding):
    text = 'name: "größe −1 中 😀"\r\n'
    data = text.encode(encoding)
    assert files.is_text(data)
    assert (files.decode(data, "a.txt"), files.as_utf8(data)) == (text, text.encode())


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"), max_size=6), st.booleans())
def test_utf8_is_never_taken_for_anything_else(text, only_numbers):
    assert files.decode(text.encode(), "a.txt", only_numbers=only_numbers) == text


def test_words_in_another_encoding_are_never_guessed():
    data = "size\ngröße 5\u00a0000\n".encode("cp1252")
    with pytest.raises(UsageError, match=r"a\.txt, line 2: the text is not UTF-8"):
        files.decode(data, "a.txt")
    table = files.decode("größe\n5\u00a0000\n".encode("cp1252"), "a.csv", only_numbers=True)
    assert tables.numbers(table, "a.csv", 1, None) == [[5000]]


def test_the_bytes_of_a_text_graph_stay_as_they_are():
    data = '# café\nnode { name: "é" }'.encode("latin-1")
    assert files.is_text(data)
    assert files.as_utf8(data) is data


@pytest.mark.parametrize(
    "data",
    [
        DIGITS.read_bytes(),
        (MOOD / "saved_model.pb").read_bytes(),
        b"\x20\0\0\0TFL3" + bytes(40),  # these two start as UTF-32 would
        b'\x58\0\0\0\0\0\0\0{"weights"',
    ],
    ids=["GraphDef", "SavedModel", "TFLite", "safetensors"],
)
def test_binary_files_are_not_text(data):
    assert not files.is_text(data)
