"""An agent's children, and the parts that its `strategies` are made of."""
