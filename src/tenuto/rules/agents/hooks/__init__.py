"""The steps that an agent's settings add around its turns."""
