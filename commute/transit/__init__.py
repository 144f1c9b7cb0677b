"""Rail networks, from GTFS feeds, map files and OpenStreetMap."""
