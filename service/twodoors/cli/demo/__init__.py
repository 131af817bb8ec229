"""`twodoors demo`: a throw-away service, with simulated visitors."""
