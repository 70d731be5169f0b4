"""Every size limit, in one place. `docs/workflows.md` lists them for users."""

MB = 1024 * 1024

MAX_NESTING = 100
MAX_INTEGER_DIGITS = 1000
MAX_BODY_BYTES = 32 * MB
MAX_TOOL_RESULT_BYTES = 4 * MB
MAX_ROW_BYTES = 2 * MAX_BODY_BYTES
MAX_REASON_CHARS = 500
