"""Reading tables as people have them, splitting them by person, and writing results safely. Shared with `commute`."""
