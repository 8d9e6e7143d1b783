"""Times against peers and limits, measured in the same run. `make bench` prints them."""
