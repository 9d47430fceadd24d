"""Measurements behind the figures in the docs. Run each from the checkout as `python -m benchmarks.NAME`."""
