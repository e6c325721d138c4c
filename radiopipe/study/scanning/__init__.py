"""The parts of `scan`."""
