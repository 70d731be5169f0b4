name: order_status
description: Have the support agent say where an order is.
version: 1
inputParameters: [order]
tasks:
  - name: ask_support
    taskReferenceName: support
    type: AGENT
    inputParameters:
      agentType: conductor
      name: support
      prompt: ${workflow.input.order}
outputParameters:
  answer: ${support.output.text}
