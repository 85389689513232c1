"""Keras files: takes a .keras, its unzipped folder or an .h5, and gives the SavedModel that Keras exports from it.

Start at `opener.py`. `source` and `hdf5` read the file as data, and `judge` holds its configuration against
`own_names` and `user_code`. `exporting` has `worker` run the real Keras behind `guards`, and keeps the result in the
cache, under a key that covers the user's code as `dependencies` saw it.
"""
