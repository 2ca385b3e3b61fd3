"""Scores against real footage."""
