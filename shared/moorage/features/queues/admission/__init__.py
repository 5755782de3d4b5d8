"""Admits the jobs of policies that select pods, whichever scheduler places them.

The queue-policy worker keeps the accounts: it reserves a job's whole size, and then admits its pods one by
one. The filter and the gate only look up whether a pod has been admitted.
"""
