"""Takes a zip or a tar, and gives the model in it as files in the cache.

`unpacking` puts the members there, and `contents` finds the models among them. `formats.locate` calls both.
"""
