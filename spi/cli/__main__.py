"""`python -m spi.cli`, for where the `fdbn` script is not on the path."""

from spi.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
