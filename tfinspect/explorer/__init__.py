"""`tfinspect explore`: a model on a full screen. It takes a `Model`, and uses only the public API and the renderers.

Start at `command`, and then `app`, which connects the `widgets/` to the keys. The other modules do not use Textual:
`outline` is the tree, `colouring` colours it, `runs` asks the model for values, `background` keeps that off the UI
thread, `viewpoint` says how a value is shown, and `script` writes the equivalent command lines.
"""
