"""All of Moorage on one machine, as supervised child processes: `moorage up` and the sandbox run this."""
