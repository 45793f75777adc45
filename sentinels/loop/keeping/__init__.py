"""What brings a run's work from its worktree to its branch. All of it blocks."""
