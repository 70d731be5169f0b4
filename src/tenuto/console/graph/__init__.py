"""A workflow drawn as a graph, bare or coloured by a run. `graph.html` turns it into SVG."""
