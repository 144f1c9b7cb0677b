"""The place encoder: one network, with no weight that belongs to a place, turns visits into place vectors."""
