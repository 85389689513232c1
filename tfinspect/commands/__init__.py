"""Each command once: it takes typed options, calls the public API, and gives a report. None prints.

Start at `declare`, which says how a function becomes a command and in which module each one lives.
"""
