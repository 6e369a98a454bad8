// A process that is fed turn after turn may live for days, so each turn is judged as it ends.

import { flushRaised } from "../alert/outbox.ts";
import { LineSplitter } from "../base/bytes.ts";
import { now, stopwatch } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { warn } from "../base/output.ts";
import { type CliEvent, readEvents } from "../claude/events.ts";
import { type Invocation, invoke } from "./invoke.ts";
import { judgeInvocation } from "./judge.ts";
import { recordOutage } from "./outage.ts";
import { recordInvocation } from "./record.ts";
import type { Admitted, Call } from "./request.ts";
import type { TranscriptReader } from "./transcript_reader.ts";

const EVENT_BYTES = 16 * 1024 * 1024;
const MOST_EVENTS = 20;
/** What shows that a turn has begun. Other events come between turns too. */
const AT_WORK = /"type": ?"(assistant|user|stream_event|result)"|"subtype": ?"init"/;

interface OpenTurn {
  startedAt: number;
  elapsed(): number;
  events: CliEvent[];
}

/** Runs claude and records each turn. Unless the result is `recorded`, its last turn had no end. */
export async function invokeTurns(
  call: Call,
  reader: TranscriptReader,
  admitted: Admitted,
): Promise<Invocation> {
  const lines = new LineSplitter(EVENT_BYTES);
  const decoder = new TextDecoder();
  const begin = (): OpenTurn => ({ startedAt: now(), elapsed: stopwatch(), events: [] });
  let turn: OpenTurn | undefined = begin();
  let recording: Promise<void> | undefined;
  let after: string | undefined;

  async function recordTurn(ended: Invocation): Promise<void> {
    const judged = judgeInvocation(call, reader, ended);
    const { record } = await recordOutage(call.settings, { ...judged, after });
    recordInvocation(call, judged, record, { state: "running" });
    after = record.circuit ?? after;
    await flushRaised(call.settings);
  }

  function read(line: string): void {
    if (!turn && !AT_WORK.test(line)) return;
    turn ??= begin();
    const { startedAt, elapsed } = turn;
    const events = [...turn.events, ...readEvents(line)].slice(-MOST_EVENTS);
    turn.events = events;
    const result = events.at(-1);
    if (result?.type !== "result") return;
    turn = undefined;
    const exit = { code: Number(result.is_error === true), signal: null, stdout: "", stderr: "" };
    const ended = { ...admitted, ...exit, startedAt, seconds: elapsed(), events };
    recording = Promise.resolve(recording).then(() => recordTurn(ended))
      .catch((error) => warn(`Cannot record this turn: ${messageOf(error)}`));
  }

  const invocation = await invoke(call, reader, admitted, (chunk) => {
    for (const { bytes, whole } of lines.push(chunk)) if (whole) read(decoder.decode(bytes));
  });
  await recording;
  if (!recording) return invocation;
  // Its stdout holds the results of turns that are recorded, which must not be judged again.
  if (turn) return { ...invocation, startedAt: turn.startedAt, stdout: "" };
  call.run?.send({ type: "call", id: call.id });
  return { ...invocation, recorded: true };
}
