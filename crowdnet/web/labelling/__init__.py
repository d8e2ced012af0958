"""The page of `crowdnet label`: pick frames, correct their points, draw zones and train."""
