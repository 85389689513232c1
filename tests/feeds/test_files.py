"""Arrays, JSON and pictures as feeds."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from feeding import TABLE, fed, from_file
from graphs import net, placeholder, write
from PIL import Image

from tfinspect import UsageError


@pytest.mark.parametrize("change", [lambda a: a.astype(">f4"), np.asfortranarray, lambda a: a.astype(np.float32)])
def test_npy_in_any_byte_order_or_layout(run, change):
    np.save("x.npy", change(np.array(TABLE)))
    assert run("eval", write(net), "x", "-f", "x=@x.npy", "--json").values == [TABLE]


def test_npz_keys_and_pickles():
    np.savez("a:b.npz", one=[1], two=["é"])
    assert (fed("@a:b.npz:one"), fed("@a:b.npz:two", "string")) == ([1], ["é".encode()])
    with pytest.raises(UsageError, match="one, two"):
        fed("@a:b.npz")

    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("unpickled"),)

    np.save("trap.npy", np.array([Trap()]))
    with pytest.raises(UsageError, match="pickle"):
        fed("@trap.npy")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(TABLE, indent=2).encode("utf-16"),
        json.dumps({"instances": TABLE}),
        json.dumps({"inputs": {"x": TABLE, "data": 1}}),
        json.dumps({"signature_name": "s", "instances": [{"value": 1, "x": row} for row in TABLE]}),
        "\n".join(json.dumps({"x": row}) for row in TABLE),
        json.dumps([{"name": "x:0", "dtype": "float32", "value": TABLE}]),
        "\n".join(map(json.dumps, TABLE)),
        "// exported today\n" + json.dumps(TABLE),
        "[[1, 2.5, 3,], [-4, 5e3, .25],]",
    ],
)
def test_json_files(content):
    assert from_file("x.json", content) == TABLE


def test_serving_requests_by_name(caplog):
    rows = json.dumps({"instances": [{"x": "a", "n": 1}, {"x": {"b64": "/w=="}, "n": 2}]})
    assert from_file("x.json", rows, "string", (None, 1)) == [[b"a"], [b"\xff"]]
    assert fed("@x.json:n") == [1, 2]
    assert from_file("x.json", '{"inputs": {"text": ["a"]}}', "string") == [b"a"]
    assert "x is fed from 'text'" in caplog.text
    for content, says in [('[{"x": 1}, {"y": 2}]', "row 2 has no 'x'"), ('[{"a": 1, "b": 2}]', "KEY from: a, b")]:
        with pytest.raises(UsageError, match=says):
            from_file("x.json", f'{{"instances": {content}}}')


def picture(mode, pixels, **options):
    image = Image.new(mode, (len(pixels), 1))
    image.putdata(pixels)
    image.save(data := io.BytesIO(), "PNG", **options)
    return data.getvalue()


def test_pictures(caplog):
    turned = Image.Exif()
    turned[0x0112] = 6
    slot = ("uint8", (None, None, None, 3))
    assert from_file("a.png", picture("RGBA", [(1, 2, 3, 9)]), *slot) == [[[[1, 2, 3]]]]
    assert from_file("a.png", picture("L", [7, 8], exif=turned), *slot) == [[[[7, 7, 7]], [[8, 8, 8]]]]
    assert from_file("a.png", picture("I;16", [65535]), "uint8", (1, 1, 1, 1)) == [[[[255]]]]
    assert from_file("a.png", picture("RGB", [(0, 0, 255)]), "float32", (1, 3, 2, 2), pixel_range=(-1, 1))[0][1:] == [
        [[-1] * 2] * 2,
        [[1] * 2] * 2,
    ]
    assert all(words in caplog.text for words in ("alpha dropped", "resized from 1×1 to 2×2", "from -1 to 1"))
    assert fed("@a.png", "string", ()) == Path("a.png").read_bytes()
    with pytest.raises(UsageError, match="cannot be decoded"):
        from_file("a.png", picture("RGB", [(0, 0, 9)] * 99)[:-25], *slot)


@pytest.mark.parametrize("pixels", [np.full((2, 2), 0.5, np.float32), np.full((2, 2), 70_000, np.int32)])
def test_a_picture_of_32_bits_is_not_clipped(run, pixels):
    Image.fromarray(pixels).save("deep.tif")
    assert run("eval", write(lambda: placeholder((1, 2, 2, 1))), "x", "-f", "x=@deep.tif").fails(2, "32 bits", ".npy")
