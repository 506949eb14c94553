"""Exports of eye trackers: each is read into fixations, which are then put on the pictures."""
