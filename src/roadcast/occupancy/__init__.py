"""Sequences of Occ3D grids: moving them, following their objects, and editing them."""
