"""Keras files: takes a .keras, its unzipped folder or an .h5, and gives the SavedModel that Keras exports from it.

Start at `export.export`. `source` and `hdf5` read the file as data, and `judge` checks that its configuration names
only what `own_names` lists or the user allows. `worker` then runs the real Keras in a child process, restricted by
`guards`. The result is cached under a key that covers whatever the user's code read, which `dependencies` records.
"""
