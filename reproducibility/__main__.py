from reproducibility.cli import main

raise SystemExit(main())
