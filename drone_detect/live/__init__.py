"""A pipeline on a live camera: its threads, and what they report about themselves."""
