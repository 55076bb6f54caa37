from labspawner.cli import main

raise SystemExit(main())
