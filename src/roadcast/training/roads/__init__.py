"""Training road diffusion: its data, and the recipes of the small model and of the ControlNet."""
