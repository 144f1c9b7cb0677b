"""One person's records, and the home, workplace and trips that they show."""
