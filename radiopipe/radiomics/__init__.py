"""The radiomics engine: arrays in, numbers out."""
