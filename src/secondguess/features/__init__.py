"""What a calibrator gets to see: one kind of evidence a file."""
