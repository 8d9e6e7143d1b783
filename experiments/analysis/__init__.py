"""From stored cells to scores and rankings."""
