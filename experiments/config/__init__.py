"""From what users type to one typed, checked description of a run."""
