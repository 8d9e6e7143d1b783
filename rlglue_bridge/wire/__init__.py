"""The RL-Glue wire protocol: frames, connections and the listening socket."""
