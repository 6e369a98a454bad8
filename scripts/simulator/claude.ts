// The simulated claude: an agent that takes a few steps, keeps a transcript and can be resumed.

import { MINUTE } from "../../lib/base/clock.ts";
import { attempt } from "../../lib/base/errors.ts";
import { readArguments, split, valueOf } from "../../lib/claude/arguments.ts";
import { HOOK_FLAG } from "../../lib/claude/plugin.ts";
import { JOB, KEY_DESCRIPTOR, OWN_CALL, RUN, STEP_FILES } from "../../lib/config/variables.ts";
import { jsonLines, resultEvent } from "../bench/events.ts";
import {
  answer,
  endingOf,
  type Reply,
  replyDuring,
  stdoutOf,
  WRAP_UP_NOTE,
} from "../bench/replay/replies.ts";
import { type Format, type Incident, stops } from "../bench/replay/week.ts";
import type { Process } from "./computer.ts";
import { GUARD } from "./guard.ts";
import { answerFor } from "./results.ts";
import type { Simulation } from "./simulation.ts";
import { type Conversation, REQUEST_DOLLARS } from "./world.ts";

const DONE: Reply = { text: "Done", failed: false };
const OWN_FAULT: Reply = { text: "Error: Reached max turns (9)", failed: true };
const OVER_BUDGET: Reply = { text: "Error: Exceeded USD budget", failed: true };

/** What an outage makes of a request now, if one does. */
function outageReply(world: Simulation, { env }: Process, model: string): Reply | undefined {
  const outage = world.outageOf({ configDir: env.CLAUDE_CONFIG_DIR });
  if (env[KEY_DESCRIPTOR] && outage?.trouble !== "network blip") return undefined;
  if (!outage || !stops(outage as Incident, model)) return undefined;
  return replyDuring(outage as Incident, world.computer.now);
}

function transcriptOf({ env, cwd }: Process, id: string): string {
  const configDir = env.CLAUDE_CONFIG_DIR ?? `${env.HOME}/.claude`;
  return `${configDir}/projects/${cwd.replace(/[^a-z0-9]/gi, "-")}/${id}.jsonl`;
}

/** What the plugin's hook does for a conversation whose id the guard has not chosen. */
async function runHook(process: Process, id: string): Promise<void> {
  if (!process.env.CLAUDE_CODE_PLUGIN_DIRS) return;
  const input = JSON.stringify({
    hook_event_name: "UserPromptSubmit",
    transcript_path: transcriptOf(process, id),
    cwd: process.cwd,
  });
  const hook = [GUARD, HOOK_FLAG, `${process.pid}`];
  await process.spawn(hook, { input, onOutput() {} })?.status;
}

export async function inputOf({ input = "" }: Process): Promise<string> {
  if (typeof input === "string") return input;
  let text = "";
  for await (const chunk of input) text += new TextDecoder().decode(chunk);
  return text;
}

/** One invocation's part of a conversation. */
class Agent {
  readonly #world: Simulation;
  readonly #process: Process;
  readonly #talk: Conversation;
  readonly #model: string;

  constructor(world: Simulation, process: Process, talk: Conversation, model: string) {
    [this.#world, this.#process, this.#talk, this.#model] = [world, process, talk, model];
  }

  add(row: object): void {
    const path = transcriptOf(this.#process, this.#talk.id);
    this.#world.computer.disk.append(path, jsonLines([row]));
  }

  close(): void {
    this.add({ type: "cost-state", totalCostUSD: this.#talk.dollars, modelUsage: {} });
  }

  #reply(block: object): void {
    const id = `msg_${this.#talk.dollars}`;
    this.add({ type: "assistant", message: { id, model: this.#model, content: [block] } });
  }

  #fail(reply: Reply): Reply {
    this.add({
      ...{ type: "assistant", isApiErrorMessage: true, quotaLimits: reply.rateLimit },
      ...{ error: reply.error?.kind, apiError: reply.error?.code },
      apiErrorStatus: reply.error?.status,
      message: { model: "<synthetic>", content: [{ type: "text", text: reply.text }] },
    });
    return reply;
  }

  /** What the hook of lib/claude/step_hook.ts does, on the key. */
  async #askToGoOn(): Promise<void> {
    const process = this.#process;
    const { disk } = this.#world.computer;
    if (!process.env[STEP_FILES]) return;
    const held = `${process.env[STEP_FILES]}.${process.pid}`;
    attempt(() => disk.create(held));
    process.tell();
    for (let file; (file = disk.find(held));) {
      if (file.bytes.length > 0) {
        this.#world.count("calls taken off the key");
        process.kill("SIGTERM");
      }
      await process.sleep(1);
    }
  }

  /** Like Claude, it looks at its cap after each request. */
  async work(cap: number): Promise<Reply> {
    const [world, process, talk] = [this.#world, this.#process, this.#talk];
    const { job } = talk;
    /** Set once it has been told to wrap up. */
    let wrapUp: Reply | undefined;
    for (let spent = 0; spent < cap; spent += REQUEST_DOLLARS) {
      this.add({ type: "api-request", querySource: "sdk", params: { model: this.#model } });
      const limited = outageReply(world, process, this.#model);
      if (limited?.failed) {
        world.promises.refused(talk, limited);
        return this.#fail(limited);
      }
      talk.dollars += REQUEST_DOLLARS;
      if (process.env[KEY_DESCRIPTOR]) talk.paid += REQUEST_DOLLARS;
      world.promises.requested(process, talk);
      if (wrapUp) {
        world.note(`${talk.id.slice(0, 8)} wraps up`);
        world.count("wrap-ups");
        world.promises.waiting.wrappedUp(talk);
        this.#reply({ type: "text", text: wrapUp.text });
        return wrapUp;
      }
      if (talk.steps === job.steps) {
        if (world.chance(job.failureRate)) return talk.hasFailed = true, OWN_FAULT;
        this.#reply({ type: "text", text: answerFor(job, process.env[RUN]) });
        return DONE;
      }
      const id = `toolu_${++talk.steps}`;
      this.#reply({ type: "tool_use", id, name: "Edit", input: {} });
      world.promises.stepped(process, talk);
      if (job.repo) world.computer.disk.append(`${job.folder}/${talk.id}.work`, "step\n");
      if (talk.prompt.startsWith("Ask") && !talk.prompt.includes("replied")) {
        // An agent sees that its tool was killed, and tries again.
        const ask = ["claude-quota-guard", "ask", `May I, for ${job.label}?`];
        while ((await process.spawn(ask)!.status).signal);
      }
      await process.sleep(world.random.between(MINUTE, job.stepMinutes * MINUTE));
      this.add({ type: "user", message: { content: [{ type: "tool_result", tool_use_id: id }] } });
      await this.#askToGoOn();
      wrapUp = limited;
      if (wrapUp) this.add(WRAP_UP_NOTE);
    }
    return OVER_BUDGET;
  }
}

export async function claude(world: Simulation, process: Process): Promise<number> {
  const words = split(process.args);
  const model = valueOf(words, "--model") ?? "opus";
  const format = (valueOf(words, "--output-format") ?? "text") as Format;
  if (process.env[KEY_DESCRIPTOR]) world.promises.paying(process);
  if (process.env[OWN_CALL] || !process.env[JOB]) {
    const prompt = process.env[OWN_CALL] === "last-words" && await inputOf(process);
    const reply = outageReply(world, process, model) ??
      (prompt
        ? world.checks.readLastWords(process, prompt)
        : { ...answer(), rateLimit: world.quota.readFor(process.env.CLAUDE_CONFIG_DIR) });
    return process.print("stdout", stdoutOf(reply, format)), Number(reply.failed);
  }
  const [prompt, resumed, input] = [
    readArguments(process.args).prompt!,
    valueOf(words, "--resume"),
    await inputOf(process),
  ];
  const named = resumed ?? valueOf(words, "--session-id");
  const id = named ?? `${process.pid}`.padStart(8, "0") + "-0000-4000-8000-000000000000";
  if (!named) {
    world.count("calls around the shim");
    await runHook(process, id);
  }
  process.looks();
  const talk = world.conversations.get(resumed ?? "") ?? {
    ...{ id, job: world.job(process.env[JOB]), prompt, input },
    ...{ steps: 0, dollars: 0, paid: 0, beganAt: world.computer.elapsed, runs: new Set<string>() },
  };
  world.conversations.set(talk.id, talk);
  talk.runs.add(process.env[RUN]);
  world.promises.invoked(process, talk);
  const agent = new Agent(world, process, talk, model);
  agent.add({ type: "user", message: { role: "user", content: prompt } });
  process.listeners.set(
    "SIGTERM",
    () => (agent.close(), process.exit({ code: 143, signal: null })),
  );
  const reply = await agent.work(Number(valueOf(words, "--max-budget-usd") ?? Infinity));
  agent.close();
  if (reply === DONE) world.finish(process, talk);
  const overBudget = resultEvent("", { subtype: "error_max_budget_usd", is_error: true });
  const ending = reply === OVER_BUDGET && format !== "text"
    ? jsonLines([overBudget])
    : endingOf({ ...reply, dollars: talk.dollars }, format);
  process.print("stdout", ending);
  return Number(reply.failed);
}
