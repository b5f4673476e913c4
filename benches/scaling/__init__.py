"""Every public operation and command, at a usual size and at ten times it."""
