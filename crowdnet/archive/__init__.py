"""Count an archive on a Ray cluster, and go on after a stop."""
