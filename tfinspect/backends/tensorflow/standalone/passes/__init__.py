"""The passes that simplify a program. Each takes a `Net`, and returns whether it changed anything.

Start at `simplify`, which repeats them until none does. `identities`, `controls` and `branches` are cheap. `freezing`
needs the weights, and `folding` needs TensorFlow.
"""
