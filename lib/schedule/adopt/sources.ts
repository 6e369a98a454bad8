// Changes the crontab or file that holds an entry, and has its scheduler read it again.

import { decodeStrictly } from "../../base/bytes.ts";
import { messageOf } from "../../base/errors.ts";
import { realPath, replaceFile, statOf } from "../../base/files.ts";
import { warn } from "../../base/output.ts";
import { toReplace } from "../change.ts";
import { readCrontab, writeCrontabBytes } from "../crontab.ts";
import { isLoaded, reload, standingsOf } from "../launchd.ts";
import { failureOf } from "../entry.ts";
import { systemctl } from "../systemd.ts";
import type { WrittenEntry } from "../own/own_entry.ts";

export type Place = Pick<WrittenEntry, "scheduler" | "file" | "name">;

/** Each line of the crontab, or a whole file. What is not UTF-8 stays as bytes. */
export type Pieces = (string | Uint8Array<ArrayBuffer>)[];

/** The file behind a link, as a dotfiles manager makes. */
function targetOf(file: string): string {
  return realPath(file) ?? file;
}

export function writesOf({ file }: Place): string[] {
  return file ? toReplace(targetOf(file)) : [];
}

/** Why it must not be changed now, if there is a reason. */
export async function obstacleAt({ scheduler, file, name }: Place): Promise<string | undefined> {
  if (file && !(statOf(file)!.mode! & 0o200)) return "its file is read-only";
  if (scheduler !== "launchd" || !(await standingsOf([name]))[0].running) return undefined;
  return "it is running, and loading it again would end that run. Try again later";
}

export async function readPieces({ file }: Place): Promise<Pieces> {
  if (file && !statOf(file)) return [];
  const parts = file ? [Deno.readFileSync(file)] : (await readCrontab()).map(({ bytes }) => bytes);
  return parts.map((bytes) => decodeStrictly(bytes) ?? bytes);
}

function writeFile(file: string, [text]: Pieces): void {
  const [target, mode] = [targetOf(file), statOf(file)!.mode! & 0o777];
  replaceFile(target, String(text), mode);
  // The umask may have taken some of it away.
  Deno.chmodSync(target, mode);
}

/** If launchd will not load the new file, the old one is put back. */
export async function writePieces(place: Place, before: Pieces, after: Pieces): Promise<void> {
  const { scheduler, file, name } = place;
  if (!file) return await writeCrontabBytes(new Blob(after));
  writeFile(file, after);
  if (scheduler === "systemd") {
    const reloaded = await systemctl("daemon-reload");
    if (reloaded.code === 0) return;
    return warn(`${failureOf("systemctl --user daemon-reload", reloaded)}. Run it when you can`);
  }
  // An agent that the person has not loaded stays so.
  if (!await isLoaded(name)) return;
  await reload(name, file).catch(async (error) => {
    writeFile(file, before);
    const state = await reload(name, file).then(() => "", () => ", but may need loading again");
    throw new Error(`${messageOf(error)}. Its file is as it was${state}`);
  });
}
