"""The work of each command, on files or on objects in memory."""
