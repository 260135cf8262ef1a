"""A live feed in the dashboard: started on the Data page, and seen on the Map."""
