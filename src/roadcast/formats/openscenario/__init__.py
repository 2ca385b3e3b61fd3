"""A `Scene` as OpenSCENARIO 1.2, through scenariogeneration."""
