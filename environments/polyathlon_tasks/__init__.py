"""The Polyathlon's tasks as plain data: those of 2009, and those generated from a number.

Nothing here needs numba, so that listing and scoring can read it. `polyathlon` plays the tasks.
"""
