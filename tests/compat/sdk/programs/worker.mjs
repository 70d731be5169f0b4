// Registers a workflow, works its tasks, and leaves the ended run in workflow.json.
import { writeFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import {
  MetadataClient,
  TaskManager,
  WorkflowExecutor,
  orkesConductorClient,
  simpleTask,
} from "@io-orkes/conductor-javascript";

const client = await orkesConductorClient();
const executor = new WorkflowExecutor(client);

await new MetadataClient(client).registerTask({
  name: "js_shout",
  retryCount: 1,
  retryDelaySeconds: 0,
});
await executor.registerWorkflow(true, {
  name: "js_greeting",
  version: 1,
  tasks: [
    simpleTask("greet", "js_greet", { name: "${workflow.input.name}" }),
    simpleTask("shout", "js_shout", { text: "${greet.output.text}" }),
  ],
  outputParameters: { text: "${shout.output.text}" },
});

const greet = async ({ inputData, taskId }) => ({
  status: "COMPLETED",
  outputData: { text: `Grüß dich, ${inputData.name}` },
  logs: [{ log: "greeted", taskId, createdTime: Date.now() }],
});
const shout = async ({ inputData, retryCount }) => {
  if (retryCount === 0) throw new Error("hoarse");
  return { status: "COMPLETED", outputData: { text: inputData.text.toUpperCase() } };
};
const manager = new TaskManager(client, [
  { taskDefName: "js_greet", execute: greet },
  { taskDefName: "js_shout", execute: shout },
]);
manager.startPolling();

const id = await executor.startWorkflow({ name: "js_greeting", input: { name: "Zoë" } });
let workflow;
while ((workflow = await executor.getWorkflow(id, true)).status === "RUNNING") await pause(20);
await manager.stopPolling();
writeFileSync("workflow.json", JSON.stringify(workflow));
process.exit(0);
