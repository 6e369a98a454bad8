// Runs a job's command on its terms, and learns from the ledger what its calls did.

import { now, sleep, stopwatch } from "../../base/clock.ts";
import { discard } from "../../base/files.ts";
import { settleStrays } from "../../call/following/around_shim.ts";
import { straysIn } from "../../call/following/sightings.ts";
import {
  entriesOf,
  type Entry,
  openLedger,
  readLedger,
  type Report,
  UNNOTED,
} from "../../call/ledger.ts";
import type { Terms } from "../../call/terms.ts";
import { CALL, TERMS } from "../../config/variables.ts";
import type { Finished } from "../../process/child.ts";
import type { Environment } from "../../process/inherited.ts";
import { isAlive } from "../../process/reaper.ts";
import { committing, listen } from "../../process/signals.ts";
import { runLogged } from "./command.ts";
import type { RunContext } from "./context.ts";
import { PauseWatch } from "./pauses.ts";

export interface Followed {
  finished: Finished;
  /** How each call ended, in that order. Of one that was continued, its last leg. */
  calls: Report[];
  /** Every leg and turn, with what it cost. */
  reports: Report[];
  unnoted: boolean;
  /** Whether a call went around the shim, and left no transcript that we could read. */
  unread: boolean;
}

const POLL_SECONDS = 0.2;

/** The last word of each call that has not said how it ended. */
function underWay(entries: Entry[]): Entry[] {
  const latest = new Map(
    entries.filter(({ call, type }) => call && type !== "sighted").map((e) => [e.call, e]),
  );
  return [...latest.values()].filter(({ type }) => type !== "ended");
}

/** Waits, within the timeout, for the calls that the command has left in the background. */
async function awaitCalls(
  { options: { timeout = Infinity }, stop }: RunContext,
  ledger: string | undefined,
  secondsUsed: () => number,
): Promise<void> {
  const goesOn = (): boolean => {
    const entries = readLedger(ledger);
    return [...underWay(entries), ...straysIn(entries)].some(({ pid }) => isAlive(pid));
  };
  while (goesOn() && !stop.aborted && secondsUsed() < timeout) await sleep(POLL_SECONDS, stop);
}

/** Such a call was killed, as it waited or as it ran. If `mustKnow`, a live one counts as that too. */
function unended(entries: Entry[], account: string, mustKnow: boolean): Entry[] {
  return underWay(entries).flatMap((entry): Entry[] => {
    if (!mustKnow && isAlive(entry.pid)) return [];
    const circuit = entry.type === "waiting" ? entry.pause.circuit : undefined;
    const earlier = entriesOf(entries, "ended").findLast(({ call }) => call === entry.call);
    if (circuit && earlier?.report.circuit) return [];
    const kind = circuit ? "refused" : "killed";
    return [{
      ...entry,
      type: "ended",
      report: { type: "call", at: now(), account, kind, circuit },
    }];
  });
}

export async function runFollowed(
  run: RunContext,
  command: string[],
  { env, terms, isThen }: { env: Environment; terms: Terms; isThen?: boolean },
): Promise<Followed> {
  const { settings, options, id, account } = run;
  const ledger = openLedger(settings, id);
  let unnoted = false;
  using _listening = listen([UNNOTED], () => unnoted = true);
  const pauses = new PauseWatch(run, ledger, terms);
  try {
    const markers = {
      [TERMS]: JSON.stringify({ ...terms, ledger, pid: Deno.pid }),
      [CALL]: undefined,
    };
    const waitedSeconds = (): number => pauses.excusedSeconds();
    const elapsed = stopwatch();
    const finished = await committing((onSpawn) =>
      runLogged({ ...run, ledger, waitedSeconds, onSpawn: isThen ? undefined : onSpawn }, command, {
        ...env,
        ...markers,
      })
    );
    // A task is ticked, and --then is run, only for work that is known to be done.
    const mustKnow = !isThen && Boolean(options.tasks || options.then);
    if (mustKnow) await awaitCalls(run, ledger, () => elapsed() - waitedSeconds());
    const entries = readLedger(ledger);
    const strays = await settleStrays(settings, entries, { job: options.label, run: id });
    const ended = entriesOf(
      [...entries, ...unended(entries, account.id, mustKnow), ...strays],
      "ended",
    )
      .sort((a, b) => a.ms - b.ms);
    const lastOf = new Map(ended.map((entry) => [entry.call ?? entry, entry]));
    return {
      finished,
      calls: ended.filter((entry) => lastOf.get(entry.call ?? entry) === entry)
        .map(({ report }) => report),
      reports: ended.map(({ report }) => report),
      unnoted,
      unread: straysIn(entries).length > strays.length,
    };
  } finally {
    await pauses.end();
    if (ledger) discard(ledger);
  }
}
