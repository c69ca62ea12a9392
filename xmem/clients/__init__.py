"""The library's verbs for other programs: awaited, over HTTP, and as a LangGraph store."""
