"""Takes a zip or a tar, and gives the model in it as files in the cache.

Start at `unpack`, which puts the members there. `contents` finds the models among them. `formats.locate` calls both.
"""
