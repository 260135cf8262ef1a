"""Named events: rules that work on all reports, moving or not. `engine.search` runs them."""
