"""Fine-tuning published video models, as in the papers."""
