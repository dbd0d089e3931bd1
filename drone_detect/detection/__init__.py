"""Finding objects in one picture."""
