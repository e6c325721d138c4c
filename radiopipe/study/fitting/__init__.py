"""The parts of `select-and-fit`, and the model file that it leaves for `predict`."""
