"""The 30 message codes of RL-Glue 3. Each is named after the method that it calls."""

from enum import IntEnum


class Code(IntEnum):
    """The first number of a frame."""

    # Greetings
    experiment = 1
    agent = 2
    environment = 3

    agent_init = 4
    agent_start = 5
    agent_step = 6
    agent_end = 7
    agent_cleanup = 8
    agent_message = 10

    env_init = 11
    env_start = 12
    env_step = 13
    env_cleanup = 14
    env_message = 19

    RL_init = 20
    RL_start = 21
    RL_step = 22
    RL_cleanup = 23
    RL_return = 24
    RL_num_steps = 25
    RL_num_episodes = 26
    RL_episode = 27
    RL_agent_message = 33
    RL_env_message = 34
    RL_env_start = 36
    RL_env_step = 37
    RL_agent_start = 38
    RL_agent_step = 39
    RL_agent_end = 40

    terminate = 35


def describe(code: int) -> str:
    """A code's name, for a message."""
    return next((known.name for known in Code if known == code), f"the unknown code {code}")
