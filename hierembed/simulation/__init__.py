"""A made-up city with known land use, for trying the product without real data."""
