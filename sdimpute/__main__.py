from sdimpute.cli import main

raise SystemExit(main())
