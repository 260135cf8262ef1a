"""What each ship did, from its own reports alone: its stops, passages, silences and encounters."""
