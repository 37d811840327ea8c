"""What operators do to a cache from outside its application: inspect, move, tend and diagnose."""
