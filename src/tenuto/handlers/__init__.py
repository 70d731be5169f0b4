"""Task in, TaskResult out. A handler knows neither its host nor the database."""
