"""From a scene to what each camera sees: labels, controls and the draft."""
