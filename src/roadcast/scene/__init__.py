"""The description of a drive: road map, tracks, weather and recorded sensor data."""
