"""The command line, with the faulty benchmark in its catalogue."""

from faulty import registered
from peakflow.cli import main

with registered():
    main()
