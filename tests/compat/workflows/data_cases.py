"""Expressions, scripts, and calls to the web, to models and to MCP servers."""

from tests.compat.workflows.case import Case, echo, inline
from tests.compat.workflows.peers import ADD
from tests.support.api import task

ORDER = {"id": 7, "lines": [{"sku": "tea", "price": 4}, {"sku": "pot", "price": 40}]}
BIG = 2**53 + 1
TERMINAL = "FAILED_WITH_TERMINAL_ERROR"
FAILURE = {"status": "${it.status}"}
RESPONSE = {"code": "${it.output.response.statusCode}", "body": "${it.output.response.body}"}
ANSWER = {"result": "${it.output.result}", "finish": "${it.output.finishReason}"}


def reads(name, expression, value, **fields):
    return Case(name, [echo("it", value=expression)], {"value": value}, input=ORDER, **fields)


def fails(name, spec, status="FAILED", **fields):
    return Case(name, [spec], {"status": status}, "FAILED", returns=FAILURE, **fields)


def jq(query, **inputs):
    return task("it", "JSON_JQ_TRANSFORM", {"queryExpression": query, **inputs})


def function(body, **inputs):
    return task("it", "LAMBDA", {"scriptExpression": body, **inputs})


def gives(name, expressions, **inputs):
    """A script that lists the value of each expression."""
    script = inline("it", f"[{', '.join(expressions)}]", **inputs)
    return Case(name, [script], {"result": list(expressions.values())})


def http(page, method="GET", **request):
    return {"uri": "${workflow.input.peer}/tool/" + page, "method": method, **request}


def mirrored(**seen):
    return {"code": 200, "body": {"method": "GET", "query": {}, "body": None, "key": None} | seen}


def ask(model, type="LLM_CHAT_COMPLETE", **inputs):
    chosen = {"llmProvider": "${workflow.input.provider}", "model": model}
    return task("it", type, chosen | inputs, retryCount=0)


def mcp(type="CALL_MCP_TOOL", **inputs):
    return task(
        "it", type, {"mcpServer": "${workflow.input.peer}/tool/mcp", **inputs}, retryCount=0
    )


def said(text):
    return [{"role": "user", "message": text}]


async def confirm_later(run):
    await run.until(lambda workflow: "response" in workflow["tasks"][0]["outputData"])
    await run.answer("it", paid=True)


EXPRESSIONS = [
    reads("keeps_type", "${workflow.input.lines[1]}", {"sku": "pot", "price": 40}),
    reads("splices_text", "#${workflow.input.id} ${workflow.input.absent}", "#7 null"),
    reads(
        "splices_object",
        "is ${workflow.input.lines[0]}",
        'is {"sku":"tea","price":4}',
        differs={"An object spliced into a string": "*output/value"},
    ),
    reads("wildcard", "${workflow.input.lines[*].sku}", ["tea", "pot"]),
    reads("filter", "${workflow.input.lines[?(@.price > 10)].sku}", ["pot"]),
    reads("function", "${workflow.input.lines.length()}", 2),
    reads("nested_values", {"deep": ["${workflow.input['id']}"]}, {"deep": [7]}),
    reads("escape", "$${workflow.input.id}", "${workflow.input.id}"),
    reads("workflow_facts", "${workflow.workflowType} ${workflow.version}", "workflow_facts 1"),
    reads("environment", "${workflow.env.REGION}", "north"),
    Case(
        "secret", [inline("it", "$.token.length", token="${workflow.secrets.TOKEN}")], {"result": 6}
    ),
    reads(
        "input_template",
        "${workflow.input.size} ${workflow.input.id}",
        "L 7",
        definition={"inputTemplate": {"size": "L", "id": 0}},
    ),
    Case(
        "data_stays_text",
        [echo("it", value="${workflow.input.note}")],
        {"value": "${workflow.secrets.TOKEN}"},
        input={"note": "${workflow.secrets.TOKEN}"},
        differs={"`${...}` inside data": "*output/value"},
    ),
    Case(
        "task_template",
        [echo("it", v=1) | {"taskDefinition": {"name": "echo", "inputTemplate": {"v": 0, "w": 2}}}],
        {"v": 1, "w": 2},
    ),
    Case(
        "task_facts",
        [echo("a", v=1), echo("b", facts="${a.status} ${a.taskType} ${a.retryCount} ${a.input.v}")],
        {"facts": "COMPLETED echo 0 1"},
    ),
]

SCRIPTS = [
    Case("inline_number", [inline("it", "$.a / $.b", a=7, b=2)], {"result": 3.5}),
    Case(
        "inline_object",
        [
            inline(
                "it", "(function () { return {n: $.l.length, l: [$.l[0], null, true]} })()", l=["é"]
            )
        ],
        {"result": {"n": 1, "l": ["é", None, True]}},
    ),
    Case(
        "inline_statements",
        [inline("it", "var n = 0; for (var i = 1; i < 4; i++) n += i; n")],
        {"result": 6},
    ),
    Case("inline_undefined", [inline("it", "$.absent")], {"result": None}),
    Case(
        "inline_value_param",
        [inline("it", "v", v=[1], evaluatorType="value-param")],
        {"result": [1]},
    ),
    fails(
        "inline_throws",
        inline("it", "throw new Error('no')"),
        TERMINAL,
        differs={"A script's `error`": "tasks/it/output/error"},
    ),
    gives("inline_big_integer", {"$.id": BIG, "$.ids": [-BIG]}, id=BIG, ids=[-BIG]),
    gives(
        "inline_list_methods",
        {
            "$.rows.size()": 2,
            "$.rows.get(0).get('k')": 1,
            "$.rows.isEmpty()": False,
            "$.rows.contains('b')": True,
            "$.rows.subList(1, 2).get(0)": "b",  # in Java a view, which `add` would spoil
            "$.rows.add('c')": True,
            "$.rows.set(1, 'd')": "b",
            "$.rows.remove(0)": {"k": 1},
            "$.rows": ["d", "c"],
        },
        rows=[{"k": 1}, "b"],
    ),
    gives(
        "inline_map_methods",
        {
            "$.one.get('k')": 1,
            "$.get('one').get('absent')": None,
            "$.one.getOrDefault('absent', 2)": 2,
            "$.one.containsKey('k')": True,
            "$.one.containsKey('get')": False,
            "$.one.containsValue(1)": True,
            "$.one.size()": 1,
            "$.one.isEmpty()": False,
            "$.one.keySet().size()": 1,
            "$.one.values().contains(1)": True,
            "$.one.put('j', 2)": None,
            "$.one.remove('k')": 1,
            "$.one": {"j": 2},
        },
        one={"k": 1},
    ),
    Case(
        "lambda",
        [function("if ($.a == 1) { return {one: true} } else { return {one: false} }", a=1)],
        {"result": {"one": True}},
    ),
    Case("lambda_without_return", [function("$.a", a=1)], {"result": None}),
    fails(
        "lambda_throws",
        function("throw new Error('no')"),
        differs={"A script's `error`": "tasks/it/output/error"},
    ),
    Case(
        "jq_big_integer", [jq("{id}", id=BIG)], {"result": {"id": BIG}, "resultList": [{"id": BIG}]}
    ),
    Case(
        "jq_one_value",
        [jq("{total: [.lines[].price] | add}", **ORDER)],
        {"result": {"total": 44}, "resultList": [{"total": 44}]},
    ),
    Case(
        "jq_many_values",
        [jq(".lines[].sku", **ORDER)],
        {"result": "tea", "resultList": ["tea", "pot"]},
    ),
    Case("jq_no_value", [jq("empty")], {"result": None, "resultList": []}),
    fails(
        "jq_error",
        jq(".id | keys", **ORDER),
        differs={"A script's `error`": "tasks/it/output/error"},
    ),
]

CALLS = [
    Case(
        "http_get",
        [task("it", "HTTP", {"http_request": http("mirror?q=1")})],
        mirrored(query={"q": "1"}),
        returns=RESPONSE,
    ),
    Case(
        "http_post",
        [task("it", "HTTP", http("mirror", "POST", body=ORDER, headers={"X-Key": "k"}))],
        mirrored(method="POST", body=ORDER, key="k"),
        returns=RESPONSE,
    ),
    Case(
        "http_text",
        [task("it", "HTTP", http("text"))],
        {"code": 200, "body": "plain words"},
        returns=RESPONSE,
    ),
    fails(
        "http_not_found",
        task("it", "HTTP", http("broken")),
        differs={"An HTTP task's `response` after a 4xx or 5xx": "tasks/it/output/response"},
    ),
    fails(
        "http_without_uri",
        task("it", "HTTP", {"http_request": {"method": "GET"}}),
        TERMINAL,
        differs={"An HTTP task with no `uri`, or an unknown MCP tool": "*/status"},
    ),
    Case(
        "http_async_complete",
        [task("it", "HTTP", http("text"), asyncComplete=True)],
        {"paid": True},
        returns={"paid": "${it.output.paid}"},
        steps=confirm_later,
    ),
    Case(
        "chat",
        [
            ask(
                "recorder",
                instructions="Be brief",
                messages=said("Hi $${who}"),
                promptVariables={"who": "Ada"},
            )
        ],
        {"result": "system: Be brief | user: Hi Ada", "finish": "STOP"},
        returns=ANSWER,
    ),
    Case(
        "chat_json",
        [ask("parrot", messages=said('{"ok": true}'))],
        {"result": {"ok": True}, "finish": "STOP"},
        returns=ANSWER,
    ),
    Case(
        "chat_tool_call",
        [ask("caller", messages=said("Add"), tools=[ADD | {"type": "SIMPLE"}])],
        {"with": {"a": 1, "b": 2, "method": "add"}},
        returns={"with": "${it.output.toolCalls[0].inputParameters}"},
        differs={"A tool call's `integrationNames`": "*/integrationNames"},
    ),
    fails(
        "chat_not_json",
        ask("parrot", messages=said("words"), jsonOutput=True),
        differs={"A reply that `jsonOutput` refuses": "tasks/it/output/*"},
    ),
    Case(
        "text_complete",
        [ask("parrot", "LLM_TEXT_COMPLETE", prompt="Once")],
        {"result": "Once", "finish": "STOP"},
        returns=ANSWER,
    ),
    Case("mcp_list", [mcp("LIST_MCP_TOOLS")], {"tools": [ADD]}),
    Case(
        "mcp_call",
        [mcp(method="add", arguments={"a": 1, "b": 2})],
        {"sum": 3},
        returns={"sum": "${it.output.content[0].parsed.sum}"},
    ),
    Case(
        "mcp_tool_error",
        [mcp(method="add", arguments={"a": 1})],
        {"isError": True},
        returns={"isError": "${it.output.isError}"},
    ),
    fails(
        "mcp_unknown_tool",
        mcp(method="divide", arguments={"a": 1}),
        TERMINAL,
        differs={"An HTTP task with no `uri`, or an unknown MCP tool": "*/status"},
    ),
]

CASES = [*EXPRESSIONS, *SCRIPTS, *CALLS]
