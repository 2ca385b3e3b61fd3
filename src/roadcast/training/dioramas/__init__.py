"""Drives through scenery that is cut from real pictures.

A few recorded drives are soon learned by heart, and simulated streets are easily told from real ones. Here the
textures are real and the layout is new every time, so distance must be read from where things meet the ground.
"""
