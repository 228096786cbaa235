"""Text to objects and back, a file per format."""
