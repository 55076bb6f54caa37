"""What pods really use, from metrics-server and Prometheus."""
