"""Everything that turns texts into `Outputs`."""
