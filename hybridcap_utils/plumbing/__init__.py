"""What any program needs, and no chapter teaches: errors, files, devices and progress."""
