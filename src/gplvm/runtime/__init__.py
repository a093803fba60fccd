"""What the machine offers this process."""
