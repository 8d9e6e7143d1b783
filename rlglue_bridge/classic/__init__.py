"""The classic Python codec's names, over `rlglue_bridge`. This folder is installed as `rlglue`."""

version = "3.0"
