def note(client, variant):
    return None
