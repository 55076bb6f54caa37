"""The nouns: labs, policy, GPUs, nodes, workloads, volumes, options, jobs and events."""
