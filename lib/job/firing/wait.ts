// A firing's wait for Claude, as its job's state shows it.

import { formatDuration, now } from "../../base/clock.ts";
import { warn } from "../../base/output.ts";
import { waitOut } from "../../call/waiting/wait.ts";
import { accountOfCommand, currentAccount } from "../../claude/account.ts";
import { findProgram } from "../run/environment.ts";
import { admitFiring, type Entrance } from "./admit.ts";
import { atTerminal, type Firing } from "./context.ts";

export async function waitToStart(
  firing: Firing,
  first: Entrance,
  deadline: number,
): Promise<Entrance> {
  const { settings, options: { label, command }, files } = firing;
  const { reason, circuit } = first.obstacle!;
  findProgram(command[0]);
  const longest = formatDuration(deadline - now());
  warn(`job ${label} is waiting (reason=${reason}), for ${longest} at most`);
  const running = { at: now(), pid: Deno.pid, waiting: true, told_hung: false };
  // Work that waits only for spare quota is owed to nobody, and nor is what a person can see end.
  const owed = circuit && !atTerminal()
    ? { at: now(), until: deadline, circuit, restart: true }
    : undefined;
  await firing.save((job) => ({
    ...job,
    running,
    owed: job.owed ? { ...job.owed, restarted_at: undefined } : owed,
  }));
  // `resume`, `pause` or another login may come while it waits.
  const look = async (): Promise<Entrance> => {
    firing.account = await accountOfCommand(command) ?? await currentAccount();
    return admitFiring(firing, files.store.read());
  };
  const entrance = await waitOut(settings, first, { look, job: label, deadline });
  // A scheduler does not fire while we wait, and that is no gap in the schedule.
  const job = await firing.save((job) => ({
    ...job,
    running: undefined,
    owed: job.owed?.progress && job.owed,
    fired_at: job.fired_at && now(),
  }));
  return { ...entrance, job };
}
