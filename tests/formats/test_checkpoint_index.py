"""Reading a checkpoint's index."""

from pathlib import Path

import tensorflow as tf
from graphs import saved_v1, scaled


def test_a_compressed_index_is_read(run):
    import cramjam

    from tfinspect.formats.checkpoint import sstable
    from tfinspect.formats.protobuf import wire

    index = Path(saved_v1(scaled), "variables/variables.index")

    def block(entries):
        body = b"".join(b"\0" + wire.encode_varint(len(k)) + wire.encode_varint(len(v)) + k + v for k, v in entries)
        return bytes(cramjam.snappy.compress_raw(body + b"\0\0\0\0\1\0\0\0"))

    data = block(sstable.entries(index))
    directory = block([(b"\xff", b"\0" + wire.encode_varint(len(data)))])
    handles = b"\0\0" + wire.encode_varint(len(data) + 5) + wire.encode_varint(len(directory))
    index.write_bytes(data + b"\1abcd" + directory + b"\1abcd" + handles.ljust(40, b"\0") + index.read_bytes()[-8:])
    result = run("weights", "saved", "--json")
    assert ([(w["key"], w["bytes"]) for w in result.json], "corrupt" in result.err) == ([("scale", 4)], False)


def test_a_checkpoint_without_a_graph_lists_its_weights(run):
    prefix = tf.train.Checkpoint(w=tf.Variable([1.0, 5.0])).save("alone/ckpt")
    [weight] = run("weights", prefix, "w", "--stats", "--json").json
    assert (weight["shape"], weight["stats"]["mean"]) == ([2], 3)
    assert run("ls", "alone").fails(3, "without a graph", "weights")
