"""Redis and the queues."""
