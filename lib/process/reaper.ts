import { sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";

const KILL_GRACE_SECONDS = 5;

/** The ps of macOS cannot show a session. */
const SESSION = Deno.build.os === "linux" ? " -o sid=" : "";

// It waits on a pipe from us, so it acts even when we die by `kill -9`. The tree is each process
// whose parent, group or session is in it: Claude's shells leave the group. With no ps, the group.
const SCRIPT = `
read -r _
PATH=$PATH:/usr/bin:/bin
tree() {
  table=$(ps -A -o pid= -o ppid= -o pgid= -o stat=${SESSION}) || { kill -0 -"$0" && echo -"$0"; return; }
  echo "$table" | awk -v seeds="$0 $*" '
    BEGIN { n = split(seeds, list, " "); for (i = 1; i <= n; i++) ours[list[i]] = 1 }
    $4 !~ /^Z/ { parent[$1] = $2; group[$1] = $3; session[$1] = $5 }
    END {
      do {
        grew = 0
        for (p in parent) if (!(p in ours))
          if (parent[p] in ours || group[p] in ours || session[p] in ours) grew = ours[p] = 1
      } while (grew)
      for (p in parent) if (p in ours) printf "%s ", p
    }'
}
left=$(tree)
kill -TERM $left
sleep ${KILL_GRACE_SECONDS} & grace=$!
while left=$(tree $left) && [ -n "$left" ] && kill -0 $grace; do sleep 0.1; done
kill -KILL $left $grace
`;

/** Ends a child's whole process tree when asked to, or when this process dies. */
export class Reaper {
  readonly #shell: Deno.ChildProcess | undefined;
  readonly #pid: number;
  #reaped: Promise<unknown> | undefined;

  constructor(pid: number) {
    this.#pid = pid;
    this.#shell = attempt(() =>
      new Deno.Command("/bin/sh", {
        args: ["-c", SCRIPT, String(pid)],
        cwd: "/",
        stdin: "piped",
        stdout: "null",
        stderr: "null",
        // Outside our group, so that whatever kills the group leaves it to do its work.
        detached: true,
      }).spawn()
    );
  }

  /** SIGTERM, then SIGKILL after the grace. */
  reap(): void {
    const shell = this.#shell;
    if (shell) this.#reaped ??= shell.stdin.close().then(() => shell.status);
    else attempt(() => Deno.kill(-this.#pid, "SIGKILL"));
  }

  /** Waits for a reaping that has begun, or else stands down. */
  async finish(): Promise<void> {
    if (!this.#reaped) attempt(() => this.#shell?.kill("SIGKILL"));
    await (this.#reaped ?? this.#shell?.status.then(() => this.#shell?.stdin.abort()));
  }
}

/** Gives the reaper of a guard that has died its time to end this process group. */
export async function waitUntilReaped(group: number): Promise<void> {
  const isThere = (): boolean => attempt(() => (Deno.kill(-group, 0), true)) ?? false;
  for (let left = KILL_GRACE_SECONDS + 1; left > 0 && isThere(); left -= 0.1) await sleep(0.1);
}
