"""Reading and diagnosing traces. Pure Python: nothing here imports Django."""
