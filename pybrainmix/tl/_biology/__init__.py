"""From hits to biology: genes, islands, gene sets and enhancers."""
