"""What a pod's status and events mean, in words. Kubernetes' own text goes only into `details`."""
