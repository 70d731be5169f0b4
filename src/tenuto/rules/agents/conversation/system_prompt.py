"""What an agent's settings add to its instructions. It is the same on every turn."""

from tenuto.model.agents import AgentConfig
from tenuto.model.codec import as_text
from tenuto.model.prompts import CliConfig, CodeExecution, OutputType

_PLAN_FIRST = "Before you act, make a step-by-step plan. Then follow it, and check each step."


def system_prompt(config: AgentConfig, instructions: str) -> str:
    paragraphs = [instructions]
    if config.enable_planning:
        paragraphs.append(_PLAN_FIRST)
    if config.code_execution and config.code_execution.enabled:
        paragraphs.append(_code(config.name, config.code_execution))
    if config.cli_config and config.cli_config.enabled:
        paragraphs.append(_commands(config.name, config.cli_config))
    if config.required_tools:
        paragraphs.append(f"Before you answer, you must call: {', '.join(config.required_tools)}.")
    if config.output_type:
        paragraphs.append(_answer_format(config.output_type))
    return "\n\n".join(filter(None, paragraphs))


def _code(agent_name: str, code: CodeExecution) -> str:
    return (
        f"You can run code with the tool {agent_name}_execute_code."
        + _allowed("languages", code.allowed_languages)
        + _allowed("commands", code.allowed_commands)
        + _time_limit(code.timeout)
    )


def _commands(agent_name: str, cli: CliConfig) -> str:
    return (
        f"You can run commands with the tool {agent_name}_run_command."
        + _allowed("commands", cli.allowed_commands)
        + f" Shell syntax, such as pipes, is {'allowed' if cli.allow_shell else 'not allowed'}."
        + _time_limit(cli.timeout)
    )


def _allowed(kind: str, names: list[str]) -> str:
    return f" Allowed {kind}: {', '.join(names)}." if names else ""


def _time_limit(seconds: int) -> str:
    return f" Each call may take {seconds} seconds." if seconds else ""


def _answer_format(output: OutputType) -> str:
    request = "Give your final answer as JSON, with no other text."
    if output.schema:
        return f"{request} It must match this JSON Schema: {as_text(output.schema)}"
    return f"{request} It is read as a {output.class_name}." if output.class_name else request
