"""The study of Smith's method on the Khepera: `python -m polyglue.experiments.som_study`."""
