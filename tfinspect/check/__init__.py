"""Takes an open model, and gives `Finding`s: what would stop it from loading or serving, or makes it unsafe.

Start at `checker.check`, which runs the rules in `rules/`. `findings.LEVELS` lists every rule by name.
`diagnosis` asks the same rules why a run failed.
"""
