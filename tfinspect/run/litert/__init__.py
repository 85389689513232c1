"""The backend for TFLite models: it takes a `Job`, and gives what LiteRT computes.

Start at `backend.py`. `refusals.py` names what cannot be done on this format.
"""
