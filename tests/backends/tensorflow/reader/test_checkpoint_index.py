"""Reading a checkpoint's index."""

from pathlib import Path

import pytest
import tensorflow as tf
from graphs import checkpointed, saved_v1, saved_v2, scaled

from tfinspect.backends.tensorflow.checkpoint.checkpoint import Checkpoint
from tfinspect.base.errors import MissingWeightsError


def test_a_compressed_index_is_read(run):
    import cramjam

    from tfinspect.formats import sstable, wire

    index = Path(saved_v1(scaled), "variables/variables.index")

    def block(entries):
        body = b"".join(b"\0" + wire.encode_varint(len(k)) + wire.encode_varint(len(v)) + k + v for k, v in entries)
        return bytes(cramjam.snappy.compress_raw(body + b"\0\0\0\0\1\0\0\0"))

    data = block(sstable.entries(index))
    directory = block([(b"\xff", b"\0" + wire.encode_varint(len(data)))])
    handles = b"\0\0" + wire.encode_varint(len(data) + 5) + wire.encode_varint(len(directory))
    blocks = (each + b"\1" for each in (data, directory))
    sealed = b"".join(each + sstable.masked(sstable.crc32c(each)).to_bytes(4, "little") for each in blocks)
    index.write_bytes(sealed + handles.ljust(40, b"\0") + index.read_bytes()[-8:])
    assert tf.train.load_variable("saved/variables/variables", "scale") == 3
    result = run("weights", "saved", "--json")
    assert ([(w["key"], w["bytes"]) for w in result.json], "corrupt" in result.err) == ([("scale", 4)], False)


def test_a_checkpoint_without_a_graph_lists_its_weights(run):
    prefix = tf.train.Checkpoint(w=tf.Variable([1.0, 5.0])).save("alone/ckpt")
    [weight] = run("weights", prefix, "w", "--stats", "--json").json
    assert (weight["shape"], weight["stats"]["mean"]) == ([2], 3)
    assert run("ls", "alone").fails(3, "without a graph", "weights")


@pytest.mark.parametrize(("version", "file"), [(1, "training/model"), (2, "training/model.index")])
def test_no_flipped_bit_shows_a_false_entry(run, version, file):
    prefix, path = Path(checkpointed(scaled, write_version=version)), Path(file)
    whole, true = path.read_bytes(), Checkpoint(prefix).entries
    for at in range(len(whole) - 8):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :])
        try:
            assert Checkpoint(prefix).entries == true
        except MissingWeightsError as error:
            assert file in str(error)
    path.write_bytes(whole.replace(b"scale", b"scald", 1))
    assert run("eval", prefix, "scaled", "-f", "x=[1]").fails(4, file, "corrupt")


def test_the_graph_of_objects_is_held_to_its_checksum():
    saved_v2(lambda module, x: x * module.w, w=tf.Variable(2.0, name="weight"))
    prefix, data = Path("saved/variables/variables"), Path("saved/variables/variables.data-00000-of-00001")
    assert Checkpoint(prefix).object_keys.by_name == {"weight": "w/.ATTRIBUTES/VARIABLE_VALUE"}
    data.write_bytes(data.read_bytes().replace(b"weight", b"height"))
    with pytest.raises(MissingWeightsError, match=r"data-00000-of-00001.*checksum"):
        _ = Checkpoint(prefix).object_keys
