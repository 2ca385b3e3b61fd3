"""A `RoadMap` as OpenDRIVE 1.7, through scenariogeneration."""
