"""An operator's commands on a workflow. They edit its rows, and the interpreter does the rest."""
