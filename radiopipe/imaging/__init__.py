"""One image type that carries its geometry, masks, and their readers."""
