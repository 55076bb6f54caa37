"""`make bench`: labspawner beside stock KubeSpawner. docs/performance.md has the method."""
