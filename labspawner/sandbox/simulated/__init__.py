"""The simulated nodes: stand-ins for their kubelets, drivers and exporters."""
