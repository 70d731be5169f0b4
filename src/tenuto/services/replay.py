"""Playing a recording again, with no store, no server and no call to the outside."""

from collections.abc import Iterable
from typing import NamedTuple

from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, located
from tenuto.model.handlers import Handler, TaskContext, invoke
from tenuto.model.recordings import Recording
from tenuto.model.records import Kind
from tenuto.rules.advance import Program, compile_program
from tenuto.rules.agents import Agent
from tenuto.rules.definitions.agents import compile_agent
from tenuto.rules.definitions.frameworks.table import translate_nested
from tenuto.rules.replay.masks import masked_config
from tenuto.rules.replay.playback import Difference, Playback
from tenuto.services.agents.tool_specs import with_specs


class Replayed(NamedTuple):
    runs: int
    requests: int
    difference: Difference | None  # the earliest in any run
    warnings: list[str]


async def play_again(recording: Recording, agents: Iterable[Json], conditions: Handler) -> Replayed:
    """Each of `agents` stands in for the recorded one of its name."""
    if edited := next((run for run in recording.runs if run.edited), None):
        cause = edited.edited_by or "some of its history is gone"
        raise InvalidError(f"Run {edited.id} cannot be replayed: {cause}")
    chosen = _Programs(recording, agents)
    playbacks = [Playback(recording, run, chosen.programs[run.id]) for run in recording.runs]
    for playback in playbacks:
        while task := playback.play():
            context = TaskContext(task.identity, lambda _: None)
            playback.condition_ran(await invoke(conditions, task, context))
    differences = filter(None, (playback.difference for playback in playbacks))
    first = min(differences, key=lambda difference: difference.time, default=None)
    return Replayed(len(playbacks), sum(p.requests for p in playbacks), first, chosen.warnings)


class _Programs:
    """The definition on which each run is played. A changed team brings its own members."""

    def __init__(self, recording: Recording, agents: Iterable[Json]) -> None:
        self._recording = recording
        self.warnings: list[str] = []
        self.programs: dict[str, Program] = {}
        stand_ins = self._stand_ins(agents)
        changed: dict[str, Agent] = {}
        for run in recording.runs:
            parent = changed.get(run.parent_id)
            member = parent.children.get(run.member) if parent else None
            # A swarm's lead takes its own turns as a member, under the team's name.
            is_lead = parent and member and parent.config.name == run.name
            if run.kind is Kind.AGENT and run.name in stand_ins and not is_lead:
                override = {"model": run.model} if run.model else {}
                changed[run.id] = self._compiled(stand_ins[run.name] | override)[0]
            elif member and member.config:
                changed[run.id] = self._compiled(member.config)[0]
            with located(f"Run {run.id}"):
                program = changed.get(run.id) or compile_program(run.kind, run.definition)
            self.programs[run.id] = program

    def _stand_ins(self, agents: Iterable[Json]) -> dict[str, Json]:
        known = sorted({run.name for run in self._recording.runs if run.kind is Kind.AGENT})
        stand_ins: dict[str, Json] = {}
        for config in (masked_config(given, self._recording) for given in agents):
            agent, warnings = self._compiled(config)
            if (name := agent.config.name) not in known:
                listed = ", ".join(known) or "none"
                raise InvalidError(f"The recording has no agent '{name}'. Its agents: {listed}")
            if name in stand_ins:
                raise InvalidError(f"The agent '{name}' is given twice")
            stand_ins[name] = config
            self.warnings += warnings
        return stand_ins

    def _compiled(self, given: Json) -> tuple[Agent, list[str]]:
        with located("--agent"):
            config, left_out = translate_nested(given)
            agent, warnings = compile_agent(config)
        return with_specs(agent, self._recording.tool_specs), left_out + warnings
