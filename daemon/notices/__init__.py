"""How the daemon reaches the person, and how their taps and commands come back."""
