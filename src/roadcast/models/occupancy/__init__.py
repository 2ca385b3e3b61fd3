"""Networks that forecast occupancy."""
