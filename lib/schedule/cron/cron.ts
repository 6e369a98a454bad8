import { messageOf } from "../../base/errors.ts";
import { dirname, installedShim } from "../../base/paths.ts";
import type { Settings } from "../../config/settings.ts";
import { shellWord } from "../../base/text.ts";
import { markedLabel } from "../entry.ts";
import { cronDefinition } from "./line.ts";
import { variablesIn } from "./invocation.ts";
import { isBourneShell, type Line, readCrontab, toLine, writeCrontab } from "./crontab.ts";
import { type Scheduler, unknownStanding } from "../scheduler.ts";

/** A crontab may choose its own shell, and our lines are written for `sh`. */
function requireBourneShell(linesAbove: Line[]): void {
  const { SHELL } = variablesIn(linesAbove);
  if (!SHELL || isBourneShell(SHELL)) return;
  throw new Error(
    `The crontab sets SHELL=${SHELL}, and our line needs sh: end it with SHELL=/bin/sh`,
  );
}

/** We keep a copy of each line that we add. Only that tells a vanished line from none. */
export function cron({ paths }: Settings): Scheduler {
  const copy = (name: string): string => `${paths.crontab}/${name}.line`;
  // Not with the state, which a person may delete without meaning to stop their jobs.
  const script = (name: string): string => `${dirname(dirname(installedShim()))}/cron/${name}.sh`;
  return {
    name: "cron",
    paths: (name) => [copy(name), script(name)],
    define: (entry) => cronDefinition(entry, script(entry.name)),
    where: () => "crontab",
    async load({ label, name }) {
      const lines = await readCrontab();
      const old = lines.findIndex((line) => line.label === label);
      const others = lines.filter((line) => line.label !== label);
      // It keeps its place, since the variables set above a line apply to it.
      const place = old < 0 ? others.length : old;
      requireBourneShell(others.slice(0, place));
      await writeCrontab(others.toSpliced(place, 0, toLine(Deno.readFileSync(copy(name)))));
    },
    async unload({ label }, removeFiles) {
      const lines = await readCrontab();
      const others = lines.filter((line) => line.label !== label);
      if (others.length < lines.length) await writeCrontab(others);
      removeFiles();
    },
    async ask(ids) {
      try {
        const lines = await readCrontab();
        const present = new Set(lines.map(({ label }) => label));
        const marked = new Set(lines.map(({ text }) => markedLabel(text)));
        return ids.map(({ label }) => {
          const loaded = present.has(label);
          return { loaded, commentedOut: !loaded && marked.has(label), lastExit: undefined };
        });
      } catch (error) {
        return unknownStanding(ids, messageOf(error));
      }
    },
    loadCommand: (name) => `(crontab -l; cat ${shellWord(copy(name))}) | crontab -`,
  };
}
