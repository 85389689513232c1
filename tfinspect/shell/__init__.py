"""Runs typed words as a command, for the command line and the REPL alike, and returns its exit status.

Start at `dispatch.run`. `catalogue` finds a command, and `parser` builds its parser and help from its signature.
`complete` offers completions, from `name_index`, to the REPL's `prompt` and to the shells' `scripts`. `words` splits a
REPL line, and `banner` greets the user.
"""
