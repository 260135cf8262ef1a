"""Each job as the user means it, for the front door, the commands and the pages alike."""
