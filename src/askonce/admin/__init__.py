"""What operators do to a cache from outside its application. The command line calls these."""
