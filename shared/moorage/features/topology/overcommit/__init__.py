"""Lets nodes show more CPU and memory than they have, without overbooking what is pinned."""
