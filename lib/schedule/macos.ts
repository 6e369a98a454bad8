// What macOS keeps from scheduled jobs. The platform is passed in, so that any machine can test it.

import { home, shortPath } from "../base/files.ts";
import { callerSettings } from "../claude/surroundings.ts";
import type { SchedulerName } from "./entry.ts";

export type Platform = typeof Deno.build.os;

export interface MacosFault {
  problem: string;
  fix: string;
}

export interface Placed {
  scheduler: SchedulerName;
  /** Its folder, and the files that it names. Words that are no paths do no harm. */
  paths: string[];
  env?: Record<string, string>;
}

/** Apple's "Files and Folders" privacy controls. Mobile Documents is iCloud Drive. */
export const PROTECTED_FOLDERS = [
  "Documents",
  "Desktop",
  "Downloads",
  "Library/Mobile Documents",
  "Library/CloudStorage",
];
const CREDENTIAL = /^(CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+)|ANTHROPIC_(API_KEY|AUTH_TOKEN))$/;

const KEYCHAIN: MacosFault = {
  problem: "cron on macOS cannot read Claude's login in the Keychain",
  fix: 'run "claude setup-token", and put the token under "env" in ~/.claude/settings.json as ' +
    "CLAUDE_CODE_OAUTH_TOKEN",
};

/** For a message of launchd's that suggests cron. */
export const USE_CRON = '--scheduler cron, with a token from "claude setup-token", since cron ' +
  "cannot read the Keychain login";

export function protectedFolderFault({ scheduler, paths }: Placed): MacosFault | undefined {
  // The usual macOS volume ignores case.
  const folder = PROTECTED_FOLDERS.map((name) => `${home()}/${name}`).find((folder) =>
    paths.some((path) => `${path}/`.toLowerCase().startsWith(`${folder}/`.toLowerCase()))
  );
  if (scheduler !== "launchd" || !folder) return undefined;
  const name = shortPath(folder) + (folder.endsWith("Mobile Documents") ? " (iCloud Drive)" : "");
  return {
    problem: `macOS protects ${name}, so under launchd a job there is denied or hangs on a dialog`,
    fix: "move the work to a folder such as ~/projects, or give Full Disk Access to the program " +
      "that launchd starts, which for a job is the guard, in System Settings > Privacy & Security",
  };
}

function keychainFault({ scheduler, env }: Placed, platform: Platform): MacosFault | undefined {
  if (scheduler !== "cron" || platform !== "darwin") return undefined;
  const settings = callerSettings();
  const hasOwnLogin = settings.helper !== undefined ||
    Object.keys({ ...env, ...settings.env }).some((name) => CREDENTIAL.test(name));
  return hasOwnLogin ? undefined : KEYCHAIN;
}

export function macosFaults(entry: Placed, platform: Platform): MacosFault[] {
  return [protectedFolderFault(entry), keychainFault(entry, platform)].filter((fault) => !!fault);
}

/** The faults as sentences for a preview. */
export function macosNotes(entry: Placed, platform: Platform = Deno.build.os): string[] {
  return macosFaults(entry, platform).map(({ problem, fix }) => `${problem}. To fix it, ${fix}.`);
}
