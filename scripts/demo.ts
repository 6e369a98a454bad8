// Shows one outage from start to end, in a scratch home with a scripted claude.

import { styleText } from "node:util";
import { discard } from "../lib/base/files.ts";
import { shellWord } from "../lib/base/text.ts";
import { EXECUTABLE } from "./run.ts";

/** Friday 2027-01-01 12:00 UTC. */
let now = 1798804800;
const home = Deno.makeTempDirSync({ prefix: "claude-quota-guard-demo-" });
const alerts: string[] = [];
const webhook = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
  alerts.push((await request.json()).text);
  return new Response("ok");
});

function claudeSays(line: string, exit: number): void {
  const script = `#!/bin/sh\necho ${shellWord(line)}\nexit ${exit}\n`;
  Deno.writeTextFileSync(`${home}/claude`, script, { mode: 0o755 });
}

function scene(title: string): void {
  console.log(`\n${styleText("bold", `== ${title}`)}`);
}

/** Runs the guard, shows what it and the webhook said, and checks its exit status. */
async function guard(args: string[], expectedExit: number): Promise<void> {
  console.log(styleText("cyan", `$ claude-quota-guard ${args.map(shellWord).join(" ")}`));
  const { code } = await new Deno.Command(EXECUTABLE, {
    args,
    cwd: home,
    clearEnv: true,
    env: {
      HOME: home,
      PATH: "/usr/bin:/bin",
      TZ: "UTC",
      CLAUDE_REAL_BIN: `${home}/claude`,
      CLAUDE_GUARD_NOW: String(now),
      CLAUDE_GUARD_WEBHOOK_URL: `http://127.0.0.1:${webhook.addr.port}/alerts`,
    },
    stdin: "null",
  }).spawn().status;
  console.log(styleText("dim", `(exit ${code})`));
  for (const alert of alerts.splice(0)) {
    console.log(styleText("yellow", alert.replace(/^/gm, "  alert | ")));
  }
  if (code !== expectedExit) throw new Error(`Expected exit ${expectedExit}`);
}

const CALL = ["-p", "Sum up the inbox"];
const JOB = ["--job", "digest", "--", "claude", ...CALL];

try {
  scene("A normal call passes through");
  claudeSays("Three new messages, none urgent.", 0);
  await guard(CALL, 0);

  scene("The weekly limit is hit, and you are told once");
  claudeSays("You've hit your weekly limit · resets Jan 6, 5am (UTC)", 1);
  await guard(CALL, 1);

  scene("The next call is refused, and a job is skipped, without touching the API");
  now += 300;
  await guard(CALL, 75);
  await guard(JOB, 0);
  await guard(["status"], 0);

  scene("Two hours later you buy credits: the job's probe is answered, and work resumes");
  now += 7200;
  claudeSays("Five new messages, one urgent.", 0);
  await guard(JOB, 0);
} finally {
  await webhook.shutdown();
  discard(home);
}
