"""Arrays, codebooks, NR synchronisation signals and link budgets, in plain numpy."""
