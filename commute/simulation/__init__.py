"""A made-up city, its towers, and commuters whose routes are known."""
