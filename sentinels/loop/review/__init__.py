"""What the owner should know of a run's work before landing it. docs/review.md is the guide."""
