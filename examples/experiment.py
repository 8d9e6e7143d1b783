"""An experiment to start from: print how episodes shorten as the agent learns.

polyglue core & python examples/q_agent.py & python examples/corridor.py &
python examples/experiment.py
"""

from rlglue_bridge.remote import RemoteCore

with RemoteCore() as core:  # leaving the block ends the run for all four programs
    core.RL_agent_message("seed 0")
    print(core.RL_init())
    for block in range(5):
        steps = 0
        for _ in range(20):
            core.RL_episode(1000)  # cut off at 1,000 steps; 0 would mean no limit
            steps += core.RL_num_steps()
        print(f"episodes {20 * block + 1}-{20 * block + 20}: {steps / 20:.1f} steps each")
    core.RL_cleanup()
