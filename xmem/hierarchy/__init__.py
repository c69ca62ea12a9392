"""Writing: from messages to episodes, semantics and themes."""
