"""One module for each command or group of commands. Each has an `app`, which is mounted."""
