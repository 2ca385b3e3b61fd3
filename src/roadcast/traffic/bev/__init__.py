"""Bird's-eye rasters for road diffusion: tracks to conditions, maps to fields, and fields back to a map.

Points and directions are complex numbers here, x + iy. Dividing by a direction turns into its frame.
"""
