"""Takes a checkpoint's prefix, and gives its keys, dtypes, shapes and values, without TensorFlow.

Start at `checkpoint.Checkpoint`. `bundle` reads the values of today's format (an .index file and .data files), and
`v1` those of the format before 2016. Both keep their keys in an `sstable`.
"""
