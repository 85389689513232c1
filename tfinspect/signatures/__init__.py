"""Takes a stored model, and gives what to feed it and what to fetch, as `ports.Ports`.

Start at `ports.of_signature`. For a graph without a signature, `guesses.guessed` gives the same from its structure.
"""
