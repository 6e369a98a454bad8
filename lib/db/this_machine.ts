// Which machine this is. A state folder that is synced holds the runs of other machines too, whose
// locks and process ids mean nothing here. A host name would not do: a Mac's changes with its network.

import { exactOutput } from "../base/bytes.ts";
import { attempt } from "../base/errors.ts";
import { pathFolders, which } from "../process/programs.ts";

/** Enough to tell a person's machines apart. The whole id is meant to be kept secret. */
const DIGITS_KEPT = 8;

function hardwareUuid(): string | undefined {
  // A scheduler's PATH may lack /usr/sbin.
  const ioreg = which("ioreg", ["/usr/sbin", ...pathFolders()]);
  const listing = ioreg && exactOutput([ioreg, "-rd1", "-c", "IOPlatformExpertDevice"]);
  return listing?.match(/"IOPlatformUUID" = "([^"]+)"/)?.[1];
}

/** Empty in most containers, which all count as one machine, since each start makes a new one. */
function linuxMachineId(): string {
  return attempt(() => Deno.readTextFileSync("/etc/machine-id").trim()) ?? "";
}

let known: string | undefined;

/** An id that outlives reboots. Undefined if a Mac would not say. */
export function thisMachine(): string | undefined {
  known ??= Deno.build.os === "darwin" ? hardwareUuid() : linuxMachineId();
  return known?.slice(-DIGITS_KEPT);
}

/** False in doubt, as for the run of an earlier release, or our own runs would be left unattended. */
export function isOtherMachine(machine: string | undefined): boolean {
  if (machine === undefined) return false;
  const ours = thisMachine();
  return ours !== undefined && ours !== machine;
}
