"""Reading: from a query to candidates, a selection, the gate and a context."""
