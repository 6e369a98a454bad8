// The agent's transcript, in the rows and at the path that Claude Code 2.1.358 uses.

import { openPrivate, readText, writeAll } from "../../../../lib/base/files.ts";
import { jsonLines } from "../../events.ts";
import { type Reply, WRAP_UP_NOTE } from "../replies.ts";
import { REQUEST_DOLLARS } from "./setup.ts";

const USAGE = { input_tokens: 1000, output_tokens: 100 };

export class Transcript {
  /** Whether it was on disk before this call. */
  readonly existed: boolean;
  readonly #path: string | undefined;
  readonly #id: string;
  readonly #model: string;
  readonly #rows: Record<string, unknown>[];

  constructor(id: string, model: string, kept: boolean) {
    const project = Deno.cwd().replace(/[^a-z0-9]/gi, "-");
    const path = `${Deno.env.get("HOME")}/.claude/projects/${project}/${id}.jsonl`;
    const text = readText(path);
    this.existed = text !== undefined;
    this.#path = kept ? path : undefined;
    this.#id = id;
    this.#model = model;
    this.#rows = text?.trim().split("\n").map((line) => JSON.parse(line)) ?? [];
  }

  /** All that the agent knows of how far it has come. */
  get steps(): number {
    return this.#rows.filter((row) => "toolUseResult" in row).length;
  }

  /** Like Claude's, it runs on over resumes. */
  get dollars(): number {
    return this.#replies * REQUEST_DOLLARS;
  }

  get #replies(): number {
    return this.#rows.filter((row) => row.type === "assistant" && !row.isApiErrorMessage).length;
  }

  prompt(text: string): void {
    this.#add({ type: "user", message: { role: "user", content: text } });
  }

  tellToWrapUp(): void {
    this.#add(WRAP_UP_NOTE);
  }

  request(): void {
    this.#add({ type: "api-request", querySource: "sdk", params: { model: this.#model } });
  }

  /** Gives the event that `stream-json` has for it. */
  reply(block: object): object {
    const id = `msg_${this.#replies + 1}`;
    const message = { id, role: "assistant", model: this.#model, content: [block], usage: USAGE };
    return this.#add({ type: "assistant", message });
  }

  toolResult(id: string): object {
    const content = [{ type: "tool_result", tool_use_id: id, content: "" }];
    return this.#add({ type: "user", message: { role: "user", content }, toolUseResult: {} });
  }

  failure({ text, error, rateLimit }: Reply): void {
    this.#add({
      type: "assistant",
      message: { role: "assistant", model: "<synthetic>", content: [{ type: "text", text }] },
      isApiErrorMessage: true,
      error: error?.kind,
      apiError: error?.code,
      apiErrorStatus: error?.status,
      quotaLimits: rateLimit,
    });
  }

  close(): void {
    const usage = {
      inputTokens: this.#replies * USAGE.input_tokens,
      outputTokens: this.#replies * USAGE.output_tokens,
      costUSD: this.dollars,
    };
    const modelUsage = { [this.#model]: usage };
    this.#add({ type: "cost-state", totalCostUSD: this.dollars, modelUsage });
  }

  #add(row: Record<string, unknown>): object {
    // Messages are linked, which is how the guard tells a whole transcript from one with a gap.
    const parentUuid = this.#rows.findLast(({ uuid }) => uuid)?.uuid ?? null;
    const linked = row.message ? { ...row, parentUuid, uuid: crypto.randomUUID() } : row;
    this.#rows.push(linked);
    using file = this.#path ? openPrivate(this.#path, { append: true }) : undefined;
    if (file) writeAll(file, jsonLines([{ ...linked, sessionId: this.#id }]));
    return row;
  }
}
