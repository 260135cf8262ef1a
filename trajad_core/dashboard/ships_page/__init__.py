"""The Ships page."""
