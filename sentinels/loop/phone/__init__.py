"""The queue and the review on the phone. docs/telegram.md is the guide."""
