"""Scenes that roadcast makes itself."""
