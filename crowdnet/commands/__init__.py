"""What the commands do. cli.py holds their arguments, and imports each when it is called."""
