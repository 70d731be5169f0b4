"""Plans: how they are read, checked and carried out."""
