"""The chart and the installer in the sandbox."""
