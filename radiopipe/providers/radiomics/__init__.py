"""The `radiomics` provider."""
