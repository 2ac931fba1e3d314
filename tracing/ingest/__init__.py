"""The door and the inbox: from a request to a row on disk."""
