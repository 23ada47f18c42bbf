from disc.cli import main

raise SystemExit(main())
