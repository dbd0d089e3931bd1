"""Zones, and the files that hold them."""
