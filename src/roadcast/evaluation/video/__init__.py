"""The judges of generated video. Each takes videos and gives a `Verdict`; `suite` runs them and `report` shows them."""
