// Takes the place of lib/process/child.ts, and starts simulated processes where that starts real
// ones. It is the only module that the simulator replaces.

import { endsWithin } from "../../lib/base/clock.ts";
import { type Stream, writeSome } from "../../lib/base/output.ts";
import type {
  ChildOptions,
  Finished,
  InPlaceOptions,
  SupervisedOptions,
} from "../../lib/process/child.ts";
import { ALL_SIGNALS, deathBy, listen, stopSignal } from "../../lib/process/signals.ts";
import type { Process } from "./computer.ts";

export { describeExit } from "../../lib/process/child.ts";

/** The process that this copy of the guard runs in. */
declare const simulated: Process;

const ABSENT: Finished = { code: 127, signal: null, stdout: "", stderr: "not found" };

function start(
  command: string[],
  { env: added, cwd = simulated.cwd, output, input, observe, sink, onSpawn }: ChildOptions,
): { child: Process; finished(): Promise<Finished> } | undefined {
  const env = JSON.parse(JSON.stringify({ ...simulated.env, ...added }));
  const tails = { stdout: "", stderr: "" };
  let relayed: Promise<unknown> = Promise.resolve();
  function onOutput(stream: Stream, text: string): void {
    if (simulated.isDead) return;
    const bytes = new TextEncoder().encode(text);
    tails[stream] += text;
    observe?.(bytes, stream);
    if (output !== "capture") relayed = relayed.then(() => (sink ?? writeSome)(stream, bytes));
  }
  input ??= output === "capture" ? undefined : simulated.input;
  const child = simulated.spawn(command, { env, cwd, input, onOutput });
  if (!child) return undefined;
  const reaper = { [Symbol.dispose]: () => void child.endTree() };
  simulated.held.add(reaper);
  onSpawn?.(child.status);
  async function finished(): Promise<Finished> {
    const exit = await child!.status;
    await simulated.sleep(0.001).then(() => relayed);
    simulated.held.delete(reaper);
    return { ...exit, ...tails };
  }
  return { child, finished };
}

export async function runInPlace(command: string[], options: InPlaceOptions): Promise<Finished> {
  const stopped = stopSignal();
  if (stopped) return { stdout: "", stderr: "", ...deathBy(stopped), endedBy: "stop" };
  const started = start(command, options);
  if (!started) return ABSENT;
  using _forwarding = listen(ALL_SIGNALS, (signal) => started.child.kill(signal));
  options.stop?.addEventListener("abort", () => started.child.kill("SIGTERM"));
  return await started.finished();
}

export async function runSupervised(
  command: string[],
  options: SupervisedOptions,
): Promise<Finished> {
  const { timeoutSeconds = Infinity, stop, onStart, excusedSeconds } = options;
  if (stop?.aborted) return { stdout: "", stderr: "", ...deathBy("SIGTERM"), endedBy: "stop" };
  const started = start(command, options);
  if (!started) return ABSENT;
  const { child } = started;
  using _started = onStart?.(child as unknown as Deno.ChildProcess);
  const stopping = new Promise((resolve) => stop?.addEventListener("abort", resolve));
  const [over, began] = [Promise.race([child.status, stopping]), performance.now()];
  const left = (): number =>
    timeoutSeconds + (excusedSeconds?.() ?? 0) - (performance.now() - began) / 1000;
  if (timeoutSeconds === Infinity) await over;
  // The time that is left stays the same in a wait, and is then looked at less and less often.
  else for (let least = 3; left() > 0 && !await endsWithin(Math.max(left(), least *= 2), over););
  const isWell = child.isDead && (await child.status).code === 0;
  const endedBy = stop?.aborted && !isWell ? "stop" : child.isDead ? undefined : "timeout";
  if (endedBy) await child.endTree();
  return { ...await started.finished(), endedBy };
}

export function runHelper(
  command: string[],
  options: Omit<SupervisedOptions, "output"> = {},
): Promise<Finished> {
  return runSupervised(command, { timeoutSeconds: 30, ...options, output: "capture" });
}
