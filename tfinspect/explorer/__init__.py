"""`tfinspect explore`: a model on a full screen. It takes a `Model`, and uses only the public API and the renderers.

Start at `command.py`, and then `app.py`, which joins the `widgets/` to the keys. The other modules are free of
Textual: `outline` is the tree, `runs` asks the model for values, and `background` keeps that off the screen's thread.
"""
