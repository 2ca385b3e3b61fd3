"""Training the occupancy forecasters."""
