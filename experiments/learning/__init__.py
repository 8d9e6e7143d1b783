"""`polyglue.learn`: an agent trained in this process, as a policy to take away."""
