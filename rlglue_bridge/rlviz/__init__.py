"""RL-Viz's messages, and its environment shell."""
