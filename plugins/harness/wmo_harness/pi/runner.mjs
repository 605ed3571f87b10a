// Play one episode with pi's Agent. Its model and tool calls go to the host, a line of JSON each.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const write = process.stdout.write.bind(process.stdout);
// What a harness prints must not pass for a request.
process.stdout.write = process.stderr.write.bind(process.stderr);

const read = async () => JSON.parse((await lines.next()).value);
let latest = Promise.resolve();

async function ask(op, fields) {
  latest = latest.then(() => {
    write(JSON.stringify({ op, ...fields }) + "\n");
    return read();
  });
  const reply = await latest;
  if (reply.over_budget) await ask("crash", { text: reply.over_budget, over_budget: true });
  if (reply.refused) throw new Error(reply.refused);
  return reply;
}

// A harness that carries pi's source runs that source, so that a search can edit it.
async function load(files, modules) {
  const agent = "src/agent.ts" in files ? "./src/agent.ts" : "@earendil-works/pi-agent-core";
  const entry = `export { Agent } from "${agent}";
    export { createAssistantMessageEventStream } from "@earendil-works/pi-ai/compat";`;
  const all = { ...files, "package.json": '{"type": "module"}', "_entry.js": entry };
  for (const [path, text] of Object.entries(all)) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  symlinkSync(modules, "node_modules");
  return import(pathToFileURL(resolve("_entry.js")));
}

const blocks = (text) => (text ? [{ type: "text", text }] : []);
const textOf = (content) =>
  typeof content === "string" ? content : content.map((block) => block.text ?? "").join("");

function toPi({ role, content, tool_calls: calls, tool_call_id, is_error, ...more }) {
  const message = { role, content: blocks(content), timestamp: Date.now(), more };
  if (role === "tool") {
    return { ...message, role: "toolResult", toolCallId: tool_call_id, isError: is_error };
  }
  if (role !== "assistant") return { ...message, role: "user" };
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  message.usage = { ...cost, totalTokens: 0, cost: { ...cost, total: 0 } }; // the host has the bill
  message.content.push(...calls.map((call) => ({ type: "toolCall", ...call })));
  return { ...message, stopReason: calls.length ? "toolUse" : "stop" };
}

function fromPi({ role, content, toolCallId, isError, more }) {
  const message = { ...more, role, content: textOf(content) };
  if (role === "toolResult") {
    return { ...message, role: "tool", tool_call_id: toolCallId, is_error: isError };
  }
  const calls = role === "assistant" ? content.filter((block) => block.type === "toolCall") : [];
  return { ...message, tool_calls: calls };
}

async function play(start) {
  const pi = await load(start.files, process.argv[2]);
  const waiting = new Map(); // the model's calls that have not reached the host
  let turns = 0;

  async function streamFn(_model, context) {
    if (++turns > start.max_turns) await ask("end", { stop: "max_turns" });
    const system = { role: "system", content: context.systemPrompt ?? "" };
    const { message } = await ask("chat", {
      messages: [system, ...context.messages.map(fromPi)],
      tools: (context.tools ?? []).map((tool) => tool.name),
    });
    for (const call of message.tool_calls) waiting.set(call.id, call);
    const stream = pi.createAssistantMessageEventStream();
    const reply = toPi(message);
    stream.push({ type: "done", reason: reply.stopReason, message: reply });
    return stream;
  }

  const tools = start.tools.map((tool) => ({
    ...tool,
    label: tool.name,
    async execute(id, args) {
      const call = { ...waiting.get(id), id, name: tool.name, arguments: args };
      waiting.delete(id);
      const { observation } = await ask("call", { call });
      if (observation.is_error) throw new Error(observation.content);
      return { content: blocks(observation.content), details: {} };
    },
  }));

  const initialState = { systemPrompt: start.prompt, tools, messages: start.history.map(toPi) };
  const agent = new pi.Agent({ initialState, streamFn, toolExecution: "sequential" });
  agent.subscribe(async ({ type, toolCallId, result }) => {
    if (type === "tool_execution_end" && waiting.has(toolCallId)) {
      await ask("withhold", { call: waiting.get(toolCallId), text: textOf(result.content) });
    }
  });
  await agent.prompt(start.instruction);
  const last = agent.state.messages.at(-1);
  if (last.errorMessage) throw new Error(last.errorMessage);
  return textOf(last.content);
}

try {
  await ask("end", { answer: await play(await read()) });
} catch (error) {
  await ask("crash", { text: `pi failed: ${error.message ?? error}` });
}
