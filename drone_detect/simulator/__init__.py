"""Rendered flights with known answers. Nothing is ever trained on them."""
