"""The parts of `extract`: workers, the cache, and the table that they fill."""
