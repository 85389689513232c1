"""Values read straight from a checkpoint's files, held against what TensorFlow restores."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.tensor_bundle_pb2 import BundleEntryProto, BundleHeaderProto

from tfinspect.backends.tensorflow.checkpoint.checkpoint import Checkpoint
from tfinspect.base.errors import MissingWeightsError
from tfinspect.formats import sstable
from tfinspect.formats.wire import encode_varint
from tfinspect.tensors import dtypes

V1_TYPES = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 bool complex64 complex128 qint8 quint8 qint32"
V2_TYPES = [name for name in dtypes.NAMES if hasattr(tf.dtypes, name) or hasattr(tf.dtypes.experimental, name)]
GRID = np.arange(300 * 4, dtype=np.float32).reshape(300, 4)
WORDS = np.array([b"", b"a\0", b"\xff" * 300, b"word"] * 300, object).reshape(300, 4)
CUTS = {
    "rows": {"0,70:-": np.s_[:70], "70,130:-": np.s_[70:200], "200,100:0,4": np.s_[200:]},
    "columns": {"-:0,1": np.s_[:, :1], "-:1,3": np.s_[:, 1:]},
    "none": {"-:-": np.s_[:]},
}


def save(version, values, prefix="c"):
    """`values` holds a key, a part and a tensor for each piece."""
    names, parts, tensors = map(list, zip(*values, strict=True))
    if version == 1:
        tf.raw_ops.SaveSlices(filename=prefix, tensor_names=names, shapes_and_slices=parts, data=tensors)
    else:
        tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=parts, tensors=tensors)
    return Checkpoint(Path(prefix))


def restored(checkpoint, key, part=""):
    dtype = tf.as_dtype(checkpoint.entries[key].dtype.number)
    [value] = tf.raw_ops.RestoreV2(
        prefix=checkpoint.pattern, tensor_names=[key], shape_and_slices=[part], dtypes=[dtype]
    )
    return np.asarray(value.numpy(), object if dtype == tf.string else None)


def assert_same(ours, theirs):
    assert (ours.shape, ours.flags.writeable) == (theirs.shape, True)
    assert ours.tolist() == theirs.tolist() if ours.dtype == object else ours.tobytes() == theirs.tobytes()


def rewrite_index(change):
    """Write c.index again, with right checksums, after `change` has edited its keys and values."""
    table = dict(sstable.entries(Path("c.index")))
    change(table)

    def block(entries):
        body = b"".join(b"\0" + encode_varint(len(k)) + encode_varint(len(v)) + k + v for k, v in entries)
        body += b"\0\0\0\0\1\0\0\0" + b"\0"
        return body + sstable.masked(sstable.crc32c(body)).to_bytes(4, "little")

    data = block(sorted(table.items()))
    directory = block([(b"\xff", b"\0" + encode_varint(len(data) - 5))])
    handles = b"\0\0" + encode_varint(len(data)) + encode_varint(len(directory) - 5)
    Path("c.index").write_bytes(data + directory + handles.ljust(40, b"\0") + Path("c.index").read_bytes()[-8:])


@pytest.mark.parametrize(
    ("version", "name"),
    [(1, name) for name in V1_TYPES.split()] + [(2, name) for name in V2_TYPES if dtypes.named(name).size],
)
def test_every_dtype_equals_tensorflow(version, name):
    dtype = dtypes.named(name)
    array = np.array([[0, 1, -1], [-2, 1, 0]]).astype(dtype.numpy)
    checkpoint = save(version, [("v", "", tf.constant(array, tf.as_dtype(dtype.number)))])
    value = checkpoint.read("v")
    assert (value.dtype, value.tolist()) == (dtype.numpy, array.tolist())
    assert_same(value, restored(checkpoint, "v"))


@pytest.mark.parametrize("version", [1, 2])
def test_scalars_strings_and_empty_tensors_equal_tensorflow(version):
    values = {"scalar": 2.5, "text": b"a\0b\0", "words": WORDS, "é/large": np.arange(400_000.0), "z": [True]}
    if version == 2:
        values |= {"empty": np.zeros((0, 3)), "no words": tf.constant([], tf.string)}
    checkpoint = save(version, [(key, "", value) for key, value in values.items()])
    for key in values:
        assert_same(checkpoint.read(key), restored(checkpoint, key))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("array", [GRID, WORDS], ids=["numbers", "strings"])
def test_any_slice_of_a_partitioned_variable_equals_tensorflow(version, cut, array):
    checkpoint = save(version, [("v", f"300 4 {part}", array[index]) for part, index in CUTS[cut].items()])
    assert_same(checkpoint.read("v"), array)
    for part, index in (CUTS["rows"] | CUTS["columns"] | {"60,200:1,2": np.s_[60:260, 1:3]}).items():
        assert_same(checkpoint.read("v", f"300 4 {part}"), array[index])
        if array is GRID or part in CUTS[cut]:  # TensorFlow restores strings only in the parts that it saved
            assert_same(restored(checkpoint, "v", f"300 4 {part}"), array[index])


@pytest.mark.parametrize("version", [1, 2])
def test_parts_are_found_across_shards(version):
    long = np.arange(20_000, dtype=np.int32)
    prefixes = ["c-00000-of-00002", "c-00001-of-00002"]
    save(version, [("v", "20000 0,9000", long[:9000]), ("a", "", 1.5)], prefixes[0])
    save(version, [("v", "20000 9000,11000", long[9000:]), ("b", "", b"b")], prefixes[1])
    if version == 2:
        tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=prefixes, destination_prefix="c", delete_old_dirs=False)
    checkpoint = Checkpoint(Path("c"))
    assert (checkpoint.read("a").item(), checkpoint.read("b").item()) == (1.5, b"b")
    assert_same(checkpoint.read("v"), restored(checkpoint, "v"))


def test_an_object_checkpoint_equals_tensorflows_reader():
    prefix = tf.train.Checkpoint(w=tf.Variable(GRID), name=tf.Variable("x")).save("ckpt")
    ours, theirs = Checkpoint(Path(prefix)), tf.train.load_checkpoint(prefix)
    assert ours.entries.keys() == theirs.get_variable_to_shape_map().keys()
    for key in ours.entries:
        np.testing.assert_array_equal(ours.read(key), np.asarray(theirs.get_tensor(key), ours.read(key).dtype))


def test_a_big_endian_checkpoint_is_read():
    save(2, [("v", "", GRID.byteswap())])
    header = BundleHeaderProto(num_shards=1, endianness=BundleHeaderProto.BIG)
    rewrite_index(lambda table: table.update({b"": header.SerializeToString()}))
    assert_same(Checkpoint(Path("c")).read("v"), GRID)


def test_a_value_is_read_without_a_second_copy():
    half = np.ones(1 << 20, np.float32)
    checkpoint = save(2, [("v", f"{2 << 20} {start},{1 << 20}", half) for start in (0, 1 << 20)] + [("w", "", 1)])
    checkpoint.read("w")
    tracemalloc.start()
    try:
        size = checkpoint.read("v").nbytes
        assert tracemalloc.get_traced_memory()[1] < 1.1 * size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("version", "array", "file", "at"),
    [
        (2, GRID, "c.data-00000-of-00001", 100),
        (2, WORDS, "c.data-00000-of-00001", 1),
        (2, WORDS, "c.data-00000-of-00001", -2),
        (2, GRID, "c.index", 22),
        (1, np.random.default_rng(0).random(1000), "c", 4000),
    ],
)
def test_a_flipped_bit_names_the_file(version, array, file, at):
    assert "v" in save(version, [("v", "", array)]).entries
    data = bytearray(Path(file).read_bytes())
    data[at] ^= 1
    Path(file).write_bytes(data)
    with pytest.raises(MissingWeightsError, match=f"in {file}: v .*checksum|file {file} is corrupt"):
        Checkpoint(Path("c")).read("v")


@pytest.mark.parametrize("array", [GRID, WORDS], ids=["numbers", "strings"])
@pytest.mark.parametrize("rows", [1 << 50, -1])
def test_a_shape_that_the_data_cannot_fill_is_refused(array, rows):
    save(2, [("v", "", array)])

    def resize(table):
        entry = BundleEntryProto.FromString(table[b"v"])
        entry.shape.dim[0].size = rows
        table[b"v"] = entry.SerializeToString()

    rewrite_index(resize)
    with pytest.raises(MissingWeightsError, match="does not fit its dtype and shape"):
        Checkpoint(Path("c")).read("v")


@pytest.mark.parametrize("version", [1, 2])
def test_what_the_checkpoint_lacks_is_named(version):
    checkpoint = save(version, [("v", "300 4 0,70:-", GRID[:70])])
    assert_same(checkpoint.read("v", "300 4 10,5:-"), GRID[10:15])
    with pytest.raises(MissingWeightsError, match="parts that are missing"):
        checkpoint.read("v")
    with pytest.raises(MissingWeightsError, match="no value for w"):
        checkpoint.read("w")
    for part in ("200 4 0,70:-", "300 4 290,20:-", "300 4 0,70", "300 4 x:-"):
        with pytest.raises(MissingWeightsError, match="has no part"):
            checkpoint.read("v", part)


def test_a_variant_is_refused():
    iterator = iter(tf.data.Dataset.range(3))
    checkpoint = Checkpoint(Path(tf.train.Checkpoint(iterator=iterator).write("c")))
    [key] = [key for key, entry in checkpoint.entries.items() if entry.dtype == "variant"]
    with pytest.raises(MissingWeightsError, match="variant"):
        checkpoint.read(key)
