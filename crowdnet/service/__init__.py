"""`crowdnet serve`: many cameras in one process, their history, their alerts and their feeds."""
