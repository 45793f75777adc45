"""The queue and the review on the phone. docs/chats.md is the guide."""
