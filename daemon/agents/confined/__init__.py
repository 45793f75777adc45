"""What a headless turn needs when its agent runs in a cell."""
