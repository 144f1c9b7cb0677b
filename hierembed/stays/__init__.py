"""From raw GPS fixes to stays: the places where a person stopped."""
