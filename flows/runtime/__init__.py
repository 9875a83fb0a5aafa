"""What it takes to run a flow from this process: a server, locks and stored results."""
