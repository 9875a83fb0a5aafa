"""Running suites against targets."""
