"""The agent, the NUMA policy and overcommit, in the sandbox."""
