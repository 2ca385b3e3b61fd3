"""Reprojecting real pictures into new views."""
