"""From typed words to commands, for the command line and the REPL alike: it takes words, and gives an exit status.

Start at `dispatch.run`. `parser` turns a command's signature into its parser and help, and `complete` into completions.
"""
