"""The closed loop: a policy drives the ego among traffic that reacts to it."""
