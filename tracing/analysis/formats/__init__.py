"""What spans mean: each dialect and format, read into one `Trace`."""
