"""Entrants that run their own Gymnasium loop: functions of `(env, steps, seed)`."""
