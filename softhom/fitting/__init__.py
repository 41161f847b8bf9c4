"""`fit`, and the maps that it finds between tables without shared features."""
