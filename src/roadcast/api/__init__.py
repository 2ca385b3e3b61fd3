"""The calls that `roadcast` exports. Each is also a command, whose flags and help come from its signature.

They import their work only when called, so that `import roadcast` and `--help` are instant.
"""
