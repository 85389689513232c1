"""Takes two open models, or results and a saved file, and gives what differs.

Start at `diff.diff`. Values are compared in three steps, whatever the two runtimes: `ports` matches inputs and outputs,
`structure/` or `conversion/` matches inner values, and `measures` adds up the errors of each pair. `values` takes those
steps, on the jobs of `runs`. `expected` and `extract` use the same measures. `wording` puts them into words.
"""
