"""Runs, and other people's data in and out."""
