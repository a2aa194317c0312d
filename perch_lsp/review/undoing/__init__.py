"""Takes journal entries back: plans all of it in memory, checks the plan, and then writes it."""
