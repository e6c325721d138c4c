"""Timings and long experiments. Run each from the checkout: `python -m benchmarks.NAME`."""
