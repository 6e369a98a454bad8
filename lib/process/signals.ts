import { sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { closeDebugger } from "../config/executable.ts";

/** How a process ended. After a signal, `code` is 128 plus its number. */
export interface Exit {
  code: number;
  signal: Deno.Signal | null;
}

/** Signals that we can die by. The runtime ignores SIGPIPE, and keeps some others for itself. */
const FATAL: Deno.Signal[] = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGKILL", "SIGTERM", "SIGUSR2"];

export function listen(signals: Deno.Signal[], handle: (signal: Deno.Signal) => void): Disposable {
  const listeners = signals.map((signal) => [signal, () => handle(signal)] as const);
  for (const [signal, listener] of listeners) Deno.addSignalListener(signal, listener);
  return {
    [Symbol.dispose]() {
      for (const [signal, listener] of listeners) Deno.removeSignalListener(signal, listener);
    },
  };
}

/** A shell inherits what we ignore, and cannot trap it. */
function findIgnored(): Deno.Signal[] {
  const code = "for s in HUP INT; do trap 'echo SIG$s' $s; kill -$s $$; done";
  const run = attempt(() => new Deno.Command("/bin/sh", { args: ["-c", code] }).outputSync());
  const trapped = new TextDecoder().decode(run?.stdout);
  return (["SIGHUP", "SIGINT"] as const).filter((signal) =>
    run?.success && !trapped.includes(signal)
  );
}

let ignored: Deno.Signal[] | undefined;

/**
 * The signals that we were started ignoring. The runtime's first listener undoes that, so from the
 * first call on they are kept ignored here.
 */
export function ignoredSignals(): Deno.Signal[] {
  if (!ignored) {
    ignored = findIgnored();
    listen(ignored, () => {});
    listen(["SIGUSR1"], closeDebugger);
  }
  return ignored;
}

/** Turns the signals that ask us to stop into an abort, whose reason is the signal's name. */
export function catchStop(): Disposable & { signal: AbortSignal } {
  const stop = new AbortController();
  const heeded = (["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"] as const)
    .filter((signal) => !ignoredSignals().includes(signal));
  return { ...listen(heeded, (signal) => stop.abort(signal)), signal: stop.signal };
}

/** A command that starts out ignoring what we were started ignoring. */
export function stillIgnoring(command: string[]): string[] {
  const names = ignoredSignals().map((signal) => signal.slice(3)).join(" ");
  return names ? ["/bin/sh", "-c", `trap "" ${names}; exec "$@"`, "sh", ...command] : command;
}

/** Ends this process the way a child ended. */
export async function exitLike({ code, signal }: Exit): Promise<never> {
  if (signal && FATAL.includes(signal)) {
    Deno.kill(Deno.pid, signal);
    // The runtime takes the default action on another thread.
    await sleep(0.2);
  }
  Deno.exit(code);
}
