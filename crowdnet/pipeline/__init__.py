"""One run, from its config to its folder. No other package sees a config."""
