"""What an administrator applies to the cluster, and what the hub reports there."""
