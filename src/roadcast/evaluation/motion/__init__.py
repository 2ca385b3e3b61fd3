"""Judges whether a scene shows what a sentence asked for, from its tracks and map alone.

It shares no code with `traffic` or `language`, so that a mistake there cannot excuse itself here.
"""
