"""A suite from a folder of the user's own documents and dialogues."""
