"""One trainer, and the recipe of the shipped video model."""
