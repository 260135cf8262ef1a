"""What every map in the dashboard is made of."""
