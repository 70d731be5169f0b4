"""Who may do what. A key has a role, and a route has a need."""

from collections.abc import Iterable
from dataclasses import dataclass, field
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
    secrets: tuple[str, ...] = ()  # the names of those that it is granted
    labels: dict[str, str] = field(default_factory=dict, hash=False)  # its scope

    def may(self, need: Need) -> bool:
        return self.role in need.roles

    def require(self, need: Need, what: str = "this") -> None:
        if not self.may(need):
            raise ForbiddenError(
                f"The key '{self.name}' has the role {self.role}, "
                f"and {what} needs {' or '.join(need.roles)}"
            )

    def ungranted(self, secrets: Iterable[str]) -> set[str]:
        return set() if self.may(Need.OPERATE) else set(secrets).difference(self.secrets)

    def require_secrets(self, secrets: Iterable[str], user: str) -> None:
        if missing := sorted(self.ungranted(secrets)):
            raise ForbiddenError(
                f"The key '{self.name}' is not granted the secret {', '.join(missing)}, which "
                f"{user} names. Make one that is: `tenuto keys create --secret {missing[0]}`"
            )


@dataclass(frozen=True, slots=True)
class Login(Key):
    """A key as presented through one of its tokens, which a logout can end alone."""

    token_hash: str = ""
