// Tries a freshly built executable as a user would, in a scratch home with a stand-in for claude.

import { discard } from "../lib/base/files.ts";
import { keepEnd, oneLine } from "../lib/base/text.ts";

/** The packed form unpacks itself first, and the machine may be busy. */
const PATIENCE_SECONDS = 120;

interface Step {
  what: string;
  args: string[];
  code: number;
  stdout?: string;
}

const STEPS: Step[] = [
  { what: "a call", args: ["-p", "hi"], code: 0, stdout: "claude got -p hi\n" },
  // Only a guard that knows the name of its link leaves this one to claude.
  { what: "--version", args: ["--version"], code: 0, stdout: "claude got --version\n" },
  {
    what: "a job",
    args: ["--job", "trial", "--", "sh", "-c", "claude -p job"],
    code: 0,
    stdout: "claude got -p job\n",
  },
  { what: "--open", args: ["--open", "3600", "trial"], code: 0 },
  { what: "a refusal", args: ["-p", "hi"], code: 75, stdout: "" },
];

function script(path: string, code: string): void {
  Deno.writeTextFileSync(path, `#!/bin/sh\n${code}\n`, { mode: 0o755 });
}

async function faultIn(step: Step, home: string): Promise<string | undefined> {
  const { code, signal, stdout, stderr } = await new Deno.Command(`${home}/bin/claude`, {
    args: step.args,
    cwd: home,
    clearEnv: true,
    env: {
      HOME: home,
      TMPDIR: home,
      PATH: `${home}/bin:${home}/real:/usr/bin:/bin:${Deno.env.get("PATH") ?? ""}`,
      CLAUDE_REAL_BIN: `${home}/real/claude`,
      // With no channel, the alert of --open would show on the desktop.
      CLAUDE_GUARD_NOTIFY_SCRIPT: `${home}/notify`,
      DENO_NO_UPDATE_CHECK: "1",
    },
    stdin: "null",
    signal: AbortSignal.timeout(PATIENCE_SECONDS * 1000),
  }).output();
  const [printed, said] = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes));
  if (code === step.code && printed === (step.stdout ?? printed)) return undefined;
  const ending = signal ? `was killed by ${signal}` : `exited ${code}`;
  return `${step.what} ${ending} and said "${keepEnd(oneLine(printed + said), 200)}"`;
}

/** What is wrong with the executable, if anything. It makes the folder `home`, and removes it. */
export async function trialFault(executable: string, home: string): Promise<string | undefined> {
  try {
    for (const folder of ["bin", "real"]) Deno.mkdirSync(`${home}/${folder}`, { recursive: true });
    Deno.symlinkSync(executable, `${home}/bin/claude`);
    script(`${home}/real/claude`, "echo claude got $1 $2");
    script(`${home}/notify`, "exit 0");
    for (const step of STEPS) {
      const fault = await faultIn(step, home).catch((error) => `it cannot start: ${error.message}`);
      if (fault) return fault;
    }
  } finally {
    discard(home);
  }
}
