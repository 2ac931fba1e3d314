"""Repros and their replay. Pure Python: nothing here imports Django."""
