"""Training the small model's two painters against DINOv2's view of real streets."""
