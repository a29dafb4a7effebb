"""What a log supports: the process, the rewards and today's practice, with their uncertainty."""
