"""From a sentence to a script."""
