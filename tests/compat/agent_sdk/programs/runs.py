"""The ways to run an agent, and to steer its run."""

from conductor.ai.agents import Agent, AgentRuntime, human_tool, tool
from conductor.ai.agents.schedule import Schedule, schedules

from tests.compat.agent_sdk.programs.common import MODEL, seen


@tool
def forecast(city: str) -> dict:
    """Tomorrow's weather."""
    return {"sky": f"Rain in {city}"}


@tool(approval_required=True)
def book_flight(city: str) -> dict:
    """Buy a ticket."""
    return {"booked": city}


FORECASTER = Agent(name="forecaster", model=MODEL, instructions="Be brief.", tools=[forecast])
BOOKER = Agent(name="booker", model=MODEL, tools=[book_flight])
ASKER = Agent(name="asker", model=MODEL, tools=[human_tool("ask_traveller", "Ask a question.")])


def run(prompt):
    with AgentRuntime() as runtime:
        return seen(runtime.run(FORECASTER, prompt))


async def stream_async():
    async with AgentRuntime() as runtime:
        stream = await runtime.stream_async(FORECASTER, "Oslo or Rome?")
        return seen(await stream.get_result())


def serve_and_run_by_name():
    with AgentRuntime() as runtime:
        runtime.serve(FORECASTER, blocking=False)
        return seen(runtime.run("forecaster", "Oslo?", context={"units": "metric"}))


def plan():
    with AgentRuntime() as runtime:
        return runtime.plan(BOOKER)


def start_twice():
    agent = Agent(name="once", model=MODEL)
    with AgentRuntime() as runtime:
        first, second = (runtime.start(agent, "Hi", idempotency_key="k") for _ in range(2))
        return [seen(_ended(first)), seen(_ended(second))]


def start_and_leave():
    with AgentRuntime() as runtime:
        return _waiting(runtime.start(BOOKER, "Fly me to Oslo")).execution_id


def resume_and_approve(id):
    with AgentRuntime() as runtime:
        handle = runtime.resume(id, BOOKER)
        pending = handle.get_status().pending_tool
        handle.approve()
        return {"pending": pending, **seen(handle.stream().get_result())}


def reject():
    with AgentRuntime() as runtime:
        handle = _waiting(runtime.start(BOOKER, "Fly me to Oslo"))
        handle.reject("Too dear")
        return seen(_ended(handle))


def steer():
    with AgentRuntime() as runtime:
        handle = _waiting(runtime.start(ASKER, "Plan a trip"))
        handle.pause()
        runtime.signal(handle.execution_id, "Trains only")
        handle.send("Rome")
        paused = handle.get_status().status
        handle.resume()
        return {"paused": paused, **seen(_ended(handle))}


def end_early(how, arguments):
    with AgentRuntime() as runtime:
        handle = _waiting(runtime.start(ASKER, "Plan a trip"))
        getattr(handle, how)(*arguments)
        return {"joined": seen(_ended(handle)), "streamed": seen(handle.stream().get_result())}


def run_into_trouble():
    with AgentRuntime() as runtime:
        return seen(runtime.run(Agent(name="unlucky", model=MODEL), "Hi"))


def schedule():
    agent = Agent(name="digest", model=MODEL)
    yearly = Schedule(name="yearly", cron="0 9 1 7 *", input={"prompt": "Sum up the year"})
    with AgentRuntime() as runtime:

        def listed():
            return [[s.name, s.paused] for s in schedules.list("digest", runtime=runtime)]

        runtime.deploy(agent, schedules=[yearly])
        states = [listed()]
        schedules.pause("digest-yearly", runtime=runtime)
        states.append(listed())
        schedules.resume("digest-yearly", runtime=runtime)
        states.append(listed())
        result = schedules.run_now("digest-yearly", wait=True, poll_interval=0.05, runtime=runtime)
        runtime.deploy(agent, schedules=[])
        return {"states": [*states, listed()], **seen(result)}


def _waiting(handle):
    next(event for event in handle.stream() if event.type == "waiting")
    return handle


def _ended(handle):
    """`join` alone would look only once a second."""
    handle.stream().get_result()
    return handle.join()
