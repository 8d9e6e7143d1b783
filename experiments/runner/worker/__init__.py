"""What happens inside a worker process, and in the processes that it starts."""
