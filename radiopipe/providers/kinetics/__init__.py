"""The `kinetics` provider."""
