"""Task specs."""
