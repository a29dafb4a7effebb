"""What SSLA and SLA share: the test between nested parent sets, and the counts that it reads."""
