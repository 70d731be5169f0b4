import pytest


class Library:
    """A scope that remembers which roots it was asked for."""

    def __init__(self, **input):
        self.asked = []
        self.settings = {"REGION": "north", "DB": '{"hosts": ["a", "b"], "port": 5432}'}
        books = [
            {"title": "Emma", "year": 1815, "lent": False, "tags": ["novel"]},
            {"title": "Ulysses", "year": 1922, "lent": True, "tags": ["novel", "long"], "due": 3},
            {"title": "O'Hara", "year": 1964, "lent": False, "tags": [], "due": None},
        ]
        output = {"books": books, "fines": [6, 2, 7], "hours": {"mon": 9, "sat": 4}, "since": 1900}
        self.roots = {
            "workflow": {"input": {"card-id": 17, "full name": "Åsa", "größe": 2, **input}},
            "shelf": {"output": output},
            "2nd-look": {"output": {"found": True}},
            "CPEWF_TASK_ID": "task-1",
        }

    def root(self, name):
        self.asked.append(name)
        return self.roots.get(name)

    def names(self):
        return self.roots

    def env(self, name):
        return self.settings.get(name)

    def note_operations(self, count):
        self.operations = count


@pytest.fixture(scope="session")
def library():
    return Library
