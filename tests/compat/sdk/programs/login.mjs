// Works one task, and exits once its workflow has ended.
import { setTimeout as pause } from "node:timers/promises";
import { TaskManager, WorkflowExecutor, orkesConductorClient } from "@io-orkes/conductor-javascript";

const client = await orkesConductorClient();
const execute = async () => ({ status: "COMPLETED", outputData: { packed: true } });
new TaskManager(client, [{ taskDefName: "pack", execute }]).startPolling();

const executor = new WorkflowExecutor(client);
while ((await executor.getWorkflow(process.argv[2], false)).status === "RUNNING") await pause(20);
process.exit(0);
