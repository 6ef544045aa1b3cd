"""The commands that show and test the health of GPU nodes. The watcher is part of the agent."""
