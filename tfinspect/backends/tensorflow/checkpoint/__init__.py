"""Reading a checkpoint's keys, dtypes, shapes and values, without TensorFlow.

Start at `checkpoint.Checkpoint`. `index` lists the keys, without NumPy, and `values` reads the values. Both handle the
V2 format (an .index file and .data files) and the V1 format from before 2016.
"""
