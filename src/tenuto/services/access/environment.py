"""What workflows can read of the process's environment."""

from tenuto.engine.node import Node


class Environment:
    def __init__(self, node: Node) -> None:
        self._node = node

    def variables(self) -> dict[str, str]:
        return {
            name: self._node.env(name) or "" for name in self._node.names_after("CONDUCTOR_ENV_")
        }
