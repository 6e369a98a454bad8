// Everyday work, done in a scratch home so that the build can see which code it uses.

import { HOUR, now } from "../lib/base/clock.ts";
import { discard, replaceFile } from "../lib/base/files.ts";
import { dirname } from "../lib/base/paths.ts";

const JOB = `guard --job job -- sh -c '"$CLAUDE" -p hi'`;
const JSON_CALL =
  `ANSWER='{"type":"result","subtype":"success","result":"OK","total_cost_usd":0.1}' \\
  CLAUDE_REAL_BIN="$HOME/claude" CLAUDE_CODE_OAUTH_TOKEN=rehearsal \\
  guard -p hi --model sonnet --output-format json`;
const STATUS_LINE = JSON.stringify({
  rate_limits: {
    five_hour: { used_percentage: 9, resets_at: now() + 2 * HOUR },
    seven_day: { used_percentage: 60, resets_at: now() + 72 * HOUR },
  },
});

/**
 * The packed form has a copy of its first file for each kind of work, which is given here as shell
 * code. The header chooses one, and any can do everything.
 */
export const WORK = {
  call: `guard -p hi || [ $? = 75 ]; ${JSON_CALL}; ${JOB}`,
  glance: `guard --status || [ $? = 75 ]
    echo '${STATUS_LINE}' | guard statusline`,
  job: JOB,
};

const FILES = {
  "claude": `#!/bin/sh\necho "\${LIMIT:-\${ANSWER:-OK}}"; [ -z "$LIMIT" ]\n`,
  // This takes every alert, so the webhook is never tried.
  ".discord/notify.sh": "#!/bin/sh\n",
  ".config/claude-quota-guard/config.toml": '# A\nwebhook_url = "http://127.0.0.1:1/"\n',
};

/** Does `work` while Claude works and during a limit. `header` runs `runtime` as its cache. */
export async function rehearse(work: string, header: string, runtime: string): Promise<void> {
  const home = Deno.makeTempDirSync({ dir: dirname(runtime) });
  try {
    for (const [name, text] of Object.entries({ guard: header, ...FILES })) {
      replaceFile(`${home}/${name}`, text, 0o700);
    }
    for (const folder of [".claude", ".cache/claude-quota-guard"]) {
      Deno.mkdirSync(`${home}/${folder}`, { recursive: true });
    }
    Deno.symlinkSync(runtime, `${home}/.cache/claude-quota-guard/rehearsal`);
    // Without settings of Claude's, and with them.
    const noted = `(export CLAUDE_NOTE=1; ${work}
      echo '{ "model": "sonnet" }' >.claude/settings.json; ${work}; rm .claude/settings.json)`;
    const limit = `! LIMIT="You've hit your weekly limit" guard -p hi`;
    const { success, stderr } = await new Deno.Command("/bin/sh", {
      args: ["-ec", [work, noted, limit, noted].join("\n")],
      cwd: home,
      clearEnv: true,
      env: { HOME: home, TMPDIR: home, PATH: `${home}:/usr/bin:/bin` },
    }).output();
    if (!success) throw new Error(`The rehearsal failed: ${new TextDecoder().decode(stderr)}`);
  } finally {
    discard(home);
    discard(`${runtime}/cache`);
  }
}
