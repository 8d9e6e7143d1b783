"""The integers by which task definitions and kernels refer to the same things.

A signal is a random draw or a feature of the hidden state. A step fills in its draws first, and
is deterministic from there on.
"""

INPUTS = ACTIONS = 6

MOUNTAIN_CAR, ACROBOT, GRID_WORLD, CAT_AND_MOUSE = range(4)
BANDIT, CONTEXT_BANDIT, POLE_BALANCING, POLE_SWING_UP = range(4, 8)

# In an action table: a primitive drawn on each step, the action's parity, and no displacement.
ANY, PARITY, STAY = -1, -2, 4

CATS = ("stalker", "ghost", "planner")
STALKER, GHOST, PLANNER = range(3)

# A context bandit's reward functions: those of proving13, those of testing16, or a task's own.
PROVING_ARMS, TESTING_ARMS, TENT_ARMS = range(3)

# The functions that an input can apply to a signal.
PLAIN, ROOT, WAVE, COIN, BELL, FOLD = range(6)

# Indices of signals. The draws are uniform on [0, 1) up to G, and standard normal from it on.
DRAWS = (
    *("k", "u0", "nx", "ny", "ue", "ud", "mx", "my", "w", "u1", "u2", "u3", "b"),
    *("g", "z", "z0", "z1", "z2", "z3", "z4", "z5"),
)
K, U0, NX, NY, UE, UD, MX, MY, W, U1, U2, U3, B, G, Z, Z0 = range(16)
FEATURES = len(DRAWS)  # the first of a family's features, of which it has up to INPUTS
