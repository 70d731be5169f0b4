"""Who may do what. A key has a role, and a route has a need."""

from dataclasses import dataclass
from enum import StrEnum

from tenuto.model.errors import ForbiddenError


class Role(StrEnum):
    ADMIN = "admin"
    OPERATOR = "operator"
    WORKER = "worker"
    APPROVER = "approver"
    VIEWER = "viewer"


class Need(StrEnum):
    NOTHING = "nothing"  # public, or guarded by a token of its own
    READ = "read"
    ANSWER = "answer"  # a pause, in the inbox or through its run or task
    WORK = "work"  # take and finish tasks, and start and end the agents that they call
    OPERATE = "operate"
    ADMINISTER = "administer"

    @property
    def roles(self) -> tuple[Role, ...]:
        return _ROLES[self]


_ROLES = {
    Need.NOTHING: tuple(Role),
    Need.READ: tuple(Role),
    Need.ANSWER: (Role.ADMIN, Role.OPERATOR, Role.APPROVER),
    Need.WORK: (Role.ADMIN, Role.OPERATOR, Role.WORKER),
    Need.OPERATE: (Role.ADMIN, Role.OPERATOR),
    Need.ADMINISTER: (Role.ADMIN,),
}


@dataclass(frozen=True, slots=True)
class Key:
    """All that may be shown of a key."""

    id: str
    name: str
    role: Role
    created: int
    revoked: int = 0

    def may(self, need: Need) -> bool:
        return self.role in need.roles

    def require(self, need: Need, what: str = "this") -> None:
        if not self.may(need):
            raise ForbiddenError(
                f"The key '{self.name}' has the role {self.role}, "
                f"and {what} needs {' or '.join(need.roles)}"
            )
