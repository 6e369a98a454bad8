// A process that is fed turn after turn may live for days, so each turn is judged as it ends.

import { flushRaised } from "../alert/outbox.ts";
import { now, stopwatch } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { LineSplitter } from "../base/bytes.ts";
import { warn } from "../base/output.ts";
import { type CliEvent, readEvents } from "../claude/events.ts";
import type { Admitted } from "./admit_leg.ts";
import type { Trail } from "./following/trail.ts";
import { judgeLeg } from "./judge.ts";
import { settleLeg } from "./report.ts";
import type { Request } from "./request.ts";
import { type Ran, runLeg } from "./run.ts";
import { noteContinued } from "./settle.ts";

const EVENT_BYTES = 16 * 1024 * 1024;
const MOST_EVENTS = 20;
/** What shows that a turn has begun. Other events come between turns too. */
const AT_WORK = /"type": ?"(assistant|user|stream_event|result)"|"subtype": ?"init"/;

interface Turn {
  startedAt: number;
  elapsed(): number;
  events: CliEvent[];
}

/** Runs claude and settles each turn. What it gives is left to be judged unless it is `settled`. */
export async function runTurns(
  request: Request,
  trail: Trail,
  admitted: Admitted,
): Promise<Ran> {
  const [lines, decoder] = [new LineSplitter(EVENT_BYTES), new TextDecoder()];
  const begin = (): Turn => ({ startedAt: now(), elapsed: stopwatch(), events: [] });
  let turn: Turn | undefined = begin();
  let settling: Promise<void> | undefined;
  let after: string | undefined;
  let wasCut = false;

  async function settleTurn(ended: Ran): Promise<void> {
    const judged = judgeLeg(request, trail, ended);
    if (wasCut && judged.verdict.kind === "ok" && judged.conversation) {
      await noteContinued(request.settings, judged.conversation.id);
    }
    const { circuit } = await settleLeg(request, { ...judged, after });
    wasCut = circuit !== undefined;
    after = circuit ?? after;
    await flushRaised(request.settings);
  }

  function read(line: string): void {
    if (!turn && !AT_WORK.test(line)) return;
    turn ??= begin();
    const { startedAt, elapsed } = turn;
    const events = turn.events = [...turn.events, ...readEvents(line)].slice(-MOST_EVENTS);
    const result = events.at(-1);
    if (result?.type !== "result") return;
    turn = undefined;
    const exit = { code: Number(result.is_error === true), signal: null, stdout: "", stderr: "" };
    const ended = { ...admitted, ...exit, startedAt, seconds: elapsed(), events };
    settling = Promise.resolve(settling).then(() => settleTurn(ended))
      .catch((error) => warn(`Cannot record this turn: ${messageOf(error)}`));
  }

  const ran = await runLeg(request, trail, admitted, (chunk) => {
    for (const { bytes, whole } of lines.push(chunk)) if (whole) read(decoder.decode(bytes));
  });
  await settling;
  if (!settling) return ran;
  // Its tail holds the results of turns that are settled.
  const open = turn as Turn | undefined;
  return open ? { ...ran, startedAt: open.startedAt, stdout: "" } : { ...ran, settled: true };
}
