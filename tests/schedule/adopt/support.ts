// What the tests of `adopt` share.

import assert from "node:assert/strict";
import { fakeCrontab } from "../fakes.ts";
import { cronCommand } from "../tools.ts";

export const guard = (box) => `${box.home}/.local/bin/claude-quota-guard`;
export const shim = (box) => `${box.home}/.local/share/claude-quota-guard/bin/claude`;

/** Runs `adopt --yes`, which must succeed, and gives what it printed. */
export async function adopt(box, ...args) {
  const { code, stdout, stderr } = await box.run(["adopt", "--yes", ...args]);
  assert.deepEqual([code, stderr], [0, ""], stdout);
  return stdout;
}

/** An adopted entry has no XDG_CACHE_HOME, so the packed form would be unpacked anew in the home. */
export function shareRuntime(box) {
  Deno.symlinkSync(box.env.XDG_CACHE_HOME, `${box.home}/.cache`);
}

export function withCrontab(box, content) {
  const crontab = fakeCrontab(box);
  box.write(crontab.file, Array.isArray(content) ? `${content.join("\n")}\n` : content);
  return crontab;
}

/** Does with a line what cron does: in the home, with few variables, and what follows % as stdin. */
export function fire(box, line, { shell = "/bin/sh", env = {} } = {}) {
  const [, rest] = /^(?:\\.|[^\\%])*%(.*)/.exec(line) ?? [];
  return box.launch([shell, "-c", cronCommand(line)], {
    cwd: box.home,
    env: { CLAUDE_REAL_BIN: undefined, ...env },
    input: rest === undefined ? "" : `${rest.replaceAll("%", "\n")}\n`,
  }).done;
}

export async function jobResults(box) {
  const { jobs } = JSON.parse((await box.run(["status", "--json"])).stdout);
  return Object.fromEntries(jobs.map((job) => [job.label, job.last_result]));
}
