"""Recording a run, and running its rules again on the answers that it was given."""
