from rackwise.cli.main import main

raise SystemExit(main())
