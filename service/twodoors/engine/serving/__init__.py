"""Choose, expose and reward, from the queue to the commit."""
