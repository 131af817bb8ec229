"""The service as a whole: the application, and the processes that run it."""
