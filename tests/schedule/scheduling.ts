// What the tests of `schedule` share.

import { cronCommand } from "./tools.ts";

export const agents = (box) => `${box.home}/Library/LaunchAgents`;
export const units = (box) => `${box.home}/.config/systemd/user`;
export const modeOf = (path) => Deno.statSync(path).mode & 0o777;

export function schedule(
  box,
  scheduler,
  { label = "job", flags = ["--every", "1h"], command = ["true"], ...options } = {},
) {
  const args = ["schedule", label, ...flags, "--yes", "--scheduler", scheduler, "--", ...command];
  return box.run(args, options);
}

/** Runs a crontab line as cron would: by sh, with next to no environment. */
export function fire(box, line) {
  const env = Object.fromEntries(Object.keys(box.env).map((name) => [name, undefined]));
  return box.shell(cronCommand(line), { cwd: "/", env: { ...env, PATH: "/usr/bin:/bin" } });
}
