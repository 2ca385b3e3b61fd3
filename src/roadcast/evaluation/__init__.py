"""Scores of video, forecasts, roads and readers of sentences."""
