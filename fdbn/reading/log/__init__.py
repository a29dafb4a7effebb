"""From a table to a `Log`: its columns' roles, its rows' order, and the guesses about both."""
