// Which login a folder holds now. People swap them, and each has a quota of its own.

import { attempt } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { fingerprint } from "../base/text.ts";
import { loadSettings } from "../config/settings.ts";
import * as is from "../store/shape.ts";
import { Store } from "../store/store.ts";
import { here, homeOf, pathFrom, type Surroundings, usualFolder } from "./surroundings.ts";

/** The account id of each login that we have seen. */
function loginStore(): Store<{ ids: Record<string, string> }> {
  return new Store(loadSettings().paths.logins, {
    decode: is.object({ ids: is.record(is.string) }),
  });
}

/** The user and organisation that Claude has noted for the login in `configDir`. No secret. */
export function loginIn(where: Surroundings, configDir: string | undefined): string | undefined {
  const folder = pathFrom(where.folder, configDir || usualFolder(where));
  const text = attempt(() =>
    readText(`${folder}/.config.json`) ??
      readText(`${configDir ? folder : homeOf(where)}/.claude.json`)
  ) ?? "";
  // The file can hold megabytes, which take too long to parse at every call.
  const start = text.search(/"oauthAccount"\s*:\s*\{/);
  if (start < 0) return undefined;
  const field = (name: string): string | undefined =>
    new RegExp(`"${name}"\\s*:\\s*"([^"]+)"`).exec(text.slice(start, start + 8192))?.[1];
  return field("accountUuid") && `${field("accountUuid")}/${field("organizationUuid") ?? ""}`;
}

/**
 * A login's account id, for good and in whichever folder. The first login that we see in a folder
 * takes the folder's own id, and so all that was stored under that before.
 */
export async function idOfLogin(login: string, folderId: string): Promise<string> {
  const store = loginStore();
  return store.read().ids[login] ?? await store.update(async ({ ids }) => {
    const isTaken = Object.values(ids).includes(folderId);
    return ids[login] ??= isTaken ? await fingerprint(login) : folderId;
  });
}

/** Whether a login is that of an account. Undefined if we know neither of them by the other. */
export function isLoginOf(login: string, id: string): boolean | undefined {
  const { ids } = loginStore().read();
  return login in ids || Object.values(ids).includes(id) ? ids[login] === id : undefined;
}

/** Whether an account is a login whose folder now holds another, so that no work depends on it. */
export function isSwappedOut(id: string, configDir: string | undefined): boolean {
  const { ids } = loginStore().read();
  const present = Object.values(ids).includes(id) && loginIn(here(), configDir);
  return present ? ids[present] !== id : false;
}
