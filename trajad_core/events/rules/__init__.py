"""One module per kind of event."""
