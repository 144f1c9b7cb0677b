"""What is done with a results folder: scores, pictures, changes and suggested routes."""
