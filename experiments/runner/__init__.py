"""From the description of a run to stored cells."""
