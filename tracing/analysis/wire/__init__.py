"""What bytes hold: request bodies and files, decoded into spans."""
