"""The study of Smith's method on the Khepera: `python -m experiments.som_study`."""
