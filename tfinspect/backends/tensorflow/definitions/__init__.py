"""Takes the installed TensorFlow, and gives its message classes (`protos`) and its op definitions (`registry`).

A child process extracts both once, and `cache` keeps them, so that later runs do not load TensorFlow to read a file.
"""
