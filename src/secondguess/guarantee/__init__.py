"""What can be promised about new rows. Everything here is a function of the table of scored rows."""
