"""The command line, with the faulty benchmark in its catalogue."""

from peakflow.cli import main
from tests.support.faulty import registered

with registered():
    main()
