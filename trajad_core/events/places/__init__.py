"""What the traffic shows about a place: berths, anchorages, fairways, shore and coverage."""
