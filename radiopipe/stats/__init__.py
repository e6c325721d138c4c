"""Statistics of diagnostic accuracy and agreement."""
