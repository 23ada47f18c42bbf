import sys

from sdimpute.cli import main

sys.exit(main())
