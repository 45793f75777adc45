"""What every other part uses. Nothing here knows of the config, the database or an agent."""
