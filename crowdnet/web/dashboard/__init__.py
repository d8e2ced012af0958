"""The page and the API of `crowdnet serve`."""
