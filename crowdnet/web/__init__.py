"""The pages that crowdnet serves, and what they share: the guard, the server and the styles."""
