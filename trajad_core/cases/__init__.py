"""Flags and events, joined and ranked; their evidence, drawings and report."""
