"""Providers: each maps a case to named features."""
