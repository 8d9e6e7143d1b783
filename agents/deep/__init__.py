"""The neural learners `sac` and `dqn`, and the kit of kernels that they are made of."""
