"""What may go wrong in a simulation. Each field is the chance of it, at every opportunity."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Weather:
    # Requests. Workers' results and people's answers are requests too.
    late_request: float = 0
    repeated_request: float = 0
    lost_request: float = 0
    lost_reply: float = 0
    # Wakes.
    late_wake: float = 0
    repeated_wake: float = 0
    lost_wake: float = 0
    # Commits.
    slow_commit: float = 0
    conflict: float = 0
    rolled_back_batch: float = 0
    failed_commit: float = 0
    commit_in_doubt: float = 0
    crash_before_commit: float = 0
    crash_after_commit: float = 0
    # Between steps.
    late_read: float = 0
    eviction: float = 0
    stray_timer: float = 0
    clock_step: float = 0

    def but(self, **chances):
        return replace(self, **chances)


CALM = Weather()
# Nothing here costs a wait, or excuses a call that is made twice.
ROUGH = Weather(
    late_request=0.2,
    repeated_request=0.2,
    lost_request=0.05,
    lost_reply=0.05,
    late_wake=0.2,
    repeated_wake=0.2,
    slow_commit=0.2,
    conflict=0.1,
    rolled_back_batch=0.2,
    late_read=0.2,
    eviction=0.3,
    stray_timer=0.2,
)
OUTAGES = ROUGH.but(failed_commit=0.05, commit_in_doubt=0.05)
CRASHES = OUTAGES.but(crash_before_commit=0.05, crash_after_commit=0.05)
