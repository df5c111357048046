"""What each subcommand does. `cli` imports only the one that was asked for."""
