"""What the four "knows what it knows" learners of Simão and Spaan (2019) are built from."""
