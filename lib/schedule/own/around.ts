// The calls that go around the guard even inside a job, and what a person can do about each.

import { home, installedShim, shortPath, workingFolder } from "../../base/files.ts";
import { shellWord } from "../../base/text.ts";
import { realClaudeFile } from "../../claude/locate.ts";
import type { Settings } from "../../config/settings.ts";
import { pathFolders } from "../../process/programs.ts";
import { plainWord } from "../word.ts";
import { readSource } from "./sources.ts";
import { type FoundCall, isGuarded, survey } from "./survey.ts";

const PROFILES = ".profile .bash_profile .bash_login .bashrc .zshenv .zprofile .zshrc".split(" ");
const DEFINES_CLAUDE = /^\s*(alias\s+claude=|function\s+claude(\s|\(|$)|claude\s*\(\))/m;

export interface InJob {
  /** The offset in the entry from which it runs inside its job. */
  jobAt: number;
  /** The job's own program, which the job guards whatever its path. */
  program?: string;
}

export function goesAround(call: FoundCall, { jobAt, program }: InJob): boolean {
  switch (call.form) {
    case "variable":
      return false;
    case "package":
    case "sdk":
      return true;
    case "path":
      return !isGuarded(call) && call.written.text !== program;
    case "name": {
      // A script may have put the shim first itself. A profile that we have not read may undo that.
      const findsShim = call.script !== undefined && isGuarded(call);
      return (call.pathChangedAt ?? -1) >= jobAt && !findsShim;
    }
  }
}

/** The profile that makes `claude` an alias or a function, whose work a path would leave out. */
export function profileThatDefinesClaude(): string | undefined {
  return PROFILES.map((name) => `${home()}/${name}`)
    .find((path) => DEFINES_CLAUDE.test(readSource(path)?.text ?? ""));
}

/** `isOther` says that the call names another claude than the shim would run. */
export function adviceFor(call: FoundCall, isOther = false): string {
  const { script, written, form, program = "" } = call;
  const place = script ? `Line ${script.line} of ${shortPath(script.path)}` : "Its command";
  if (form === "sdk") {
    return `${place} imports the Agent SDK, which has its own claude. So that it waits for a ` +
      "limit before it starts, set pathToClaudeCodeExecutable (in Python, cli_path) to the value " +
      "of CLAUDE_BIN.";
  }
  const write = `So that the call can wait and be continued, write ${shellWord(installedShim())}`;
  if (form === "name") {
    const profile = profileThatDefinesClaude();
    const where = profile ? `in ${shortPath(profile)}, which defines claude` : "there";
    return `${place} calls claude after a profile or a new PATH, which may lead around the ` +
      `guard. ${write} ${where}.`;
  }
  if (!isOther) return `${place} calls ${written.text}. ${write} there.`;
  return `${place} calls ${written.text}, which is not the claude that the shim would run. ` +
    `${write} there, and set CLAUDE_REAL_BIN=${shellWord(program)} in the entry.`;
}

/** The advice on each call of a job's command that goes around the guard. It starts in our folder. */
export function adviceOnCalls({ realBin }: Settings, command: string[]): string {
  const { calls } = survey(command.map(plainWord), {
    folder: workingFolder(),
    env: { HOME: home(), PATH: pathFolders().join(":") },
    real: realClaudeFile(realBin),
    readsScripts: true,
  });
  const around = calls.filter((call) => goesAround(call, { jobAt: 0 }));
  return [...new Set(around.map((call) => adviceFor(call)))].join(" ");
}
