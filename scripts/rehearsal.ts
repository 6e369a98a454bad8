// Everyday work, done in a scratch home so that the build can see which functions it calls.

import { discard, replaceFile } from "../lib/base/files.ts";

/**
 * The packed form has a copy of its first file for each kind of work, which is given here as shell
 * code. The header chooses one, and any can do everything.
 */
export const WORK = {
  call: `guard -p hi; guard --job job -- sh -c '"$CLAUDE" -p hi'`,
  glance: `guard --status
    echo '{"rate_limits":{"five_hour":{"used_percentage":9}}}' | guard statusline`,
  job: `guard --job job -- sh -c '"$CLAUDE" -p hi'`,
};

/** Does `work` while Claude works and while it does not. `header` runs `runtime` as its cache. */
export async function rehearse(work: string, header: string, runtime: string): Promise<void> {
  const home = Deno.makeTempDirSync({ dir: runtime.replace(/\/[^/]*$/, "") });
  try {
    replaceFile(`${home}/guard`, header, 0o755);
    replaceFile(`${home}/claude`, "#!/bin/sh\necho OK\n", 0o755);
    replaceFile(`${home}/.discord/notify.sh`, "#!/bin/sh\n", 0o755);
    replaceFile(`${home}/.config/claude-quota-guard/config.toml`, '# A\nfallback_model = "a"\n');
    Deno.mkdirSync(`${home}/.cache/claude-quota-guard`, { recursive: true });
    Deno.symlinkSync(runtime, `${home}/.cache/claude-quota-guard/rehearsal`);
    const noted = `(export CLAUDE_NOTE=1; ${work})`;
    await new Deno.Command("/bin/sh", {
      args: ["-c", [work, noted, "guard --open 60 pause", noted].join("\n")],
      cwd: home,
      clearEnv: true,
      env: { HOME: home, TMPDIR: home, PATH: `${home}:/usr/bin:/bin` },
    }).output();
  } finally {
    discard(home);
    discard(`${runtime}/cache`);
  }
}
