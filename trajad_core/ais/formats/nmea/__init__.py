"""Raw NMEA, from a file or a live feed: lines to sentences, sentences to timed messages."""
