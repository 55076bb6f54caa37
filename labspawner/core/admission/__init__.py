"""One decision: planning a launch, checking it against each limit, and finding fixes."""
