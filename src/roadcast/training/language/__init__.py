"""Fine-tuning a language model on pairs of a sentence and its script."""
