"""Budgets and decisions. Pure: no hub, web server, Kubernetes client or clock of its own."""
