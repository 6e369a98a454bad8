// The folder through which everything below a job finds us: our two names, and the plugin.

import { attempt } from "../base/errors.ts";
import { discard, namesIn, statOf } from "../base/files.ts";
import { warnUnwritable } from "../base/output.ts";
import { fingerprint } from "../base/text.ts";
import { pluginVariable, writePlugin } from "../claude/plugin.ts";
import { executablePath } from "../config/executable.ts";
import { makeScratch } from "../config/paths.ts";
import type { Settings } from "../config/settings.ts";
import { ensureLink } from "../process/programs.ts";

export const OUR_NAMES = ["claude", "claude-quota-guard"];

export interface StandIns {
  /** A folder in which both of our names lead to this executable. */
  links?: string;
  /** The variable that loads the plugin. */
  plugin?: Record<string, string>;
}

function targetIn(folder: string): string | undefined {
  return attempt(() => Deno.readLinkSync(`${folder}/claude`));
}

/** In the state folder or else the temporary one. A full disk may take links, and yet no plugin. */
export async function makeStandIns({ paths }: Settings): Promise<StandIns> {
  const self = executablePath();
  // Finding an existing folder is quicker than a process's first fingerprint, which starts a thread.
  const name = namesIn(paths.links).find((name) => targetIn(`${paths.links}/${name}`) === self) ??
    await fingerprint(self);
  let links: string | undefined;
  for (const parent of [() => paths.links, () => `${makeScratch()}/bin`]) {
    try {
      const folder = `${parent()}/${name}`;
      for (const name of OUR_NAMES) await ensureLink(self, `${folder}/${name}`);
      links = folder;
      writePlugin(`${folder}/plugin`, self);
      return { links, plugin: pluginVariable(`${folder}/plugin`) };
    } catch (error) {
      warnUnwritable(paths.links, error);
    }
  }
  return { links };
}

/** Removes the folders of executables that are gone. */
export function pruneLinks({ paths }: Settings): void {
  for (const name of namesIn(paths.links)) {
    const target = targetIn(`${paths.links}/${name}`);
    if (target && !statOf(target)) discard(`${paths.links}/${name}`);
  }
}
