// Functions of lib on a sandbox's state, for where a start of the executable would show no more.

import { loadSettings } from "../../lib/config/settings.ts";
import { closeDatabase, database } from "../../lib/db/database.ts";
import { unfinishedRuns } from "../../lib/db/runs.ts";
import { newId, RUNS } from "../../lib/db/schema.ts";
import { isAlive, until } from "../support/sandbox.ts";

function replaceEnvironment(env) {
  for (const name of Object.keys(Deno.env.toObject())) Deno.env.delete(name);
  for (const [name, value] of Object.entries(env)) {
    if (value !== undefined) Deno.env.set(name, value);
  }
}

/** Gives what `action(settings)` does, in the sandbox's folder, environment and time. One at a time. */
export async function inProcess(box, action, { cwd = box.work, env } = {}) {
  const own = { cwd: Deno.cwd(), env: Deno.env.toObject() };
  Deno.chdir(cwd);
  replaceEnvironment({ ...box.env, CLAUDE_GUARD_NOW: box.now?.toString(), ...env });
  try {
    const settings = loadSettings();
    using _database = { [Symbol.dispose]: () => closeDatabase(settings) };
    return await action(settings);
  } finally {
    replaceEnvironment(own.env);
    Deno.chdir(own.cwd);
  }
}

/** Stores a job's last run or skip so many times more, each with a log of its own if it had one. */
export function repeatLastRun(box, label, times) {
  return inProcess(box, (settings) => {
    const db = database(settings);
    const [run] = RUNS.where(db, "job = ? ORDER BY rowid DESC LIMIT 1", label);
    db.write(() => {
      for (let index = 0; index < times; index++) {
        const log = run.log &&
          box.write(run.log.replace(/log$/, `${index}.log`), box.read(run.log));
        RUNS.save(db, { ...run, id: newId(), log });
      }
    });
  });
}

/** Kills the guard of a job's run, and waits until its command has gone too. */
export async function killRun(box, label) {
  const runningProcess = (settings) =>
    unfinishedRuns(settings).find(({ job }) => job === label)?.live.process;
  await until(async () => (await inProcess(box, runningProcess))?.group);
  const { pid, group } = await inProcess(box, runningProcess);
  Deno.kill(pid, "SIGKILL");
  await until(() => !isAlive(pid) && !isAlive(group));
}
