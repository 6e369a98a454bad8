import { sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";

const KILL_GRACE_SECONDS = 5;
/** The grace, and the reaper's looks at the tree, which take seconds on a busy machine. */
const REAPING_SECONDS = 15;
const FIRST_LOOK_SECONDS = 0.1;
const SLOWEST_LOOK_SECONDS = 1;
/** Few enough that a remembered pid cannot have become another process. */
const MOST_SKIPPED_LOOKS = 30;

// It reads a pipe from us, so it acts even when we die by `kill -9`. The first line is the child's
// pid. The tree is each process whose parent, group or session is in it: Claude's shells leave the
// group. The ps of macOS shows no session, so there each later line has it remember the tree so far.
// While the tree stays the same, as in a wait, it skips ever more of those looks.
// With no ps, the tree is the group.
export const REAPER_SCRIPT = `
read -r root || exit
PATH=$PATH:/usr/bin:/bin
known= asked= session= same=0 skip=0
shows_sessions() {
  [ "$asked" ] || case $(ps -o sid= -p $$ || :) in *[0-9]*) session='-o sid=' ;; esac
  asked=yes
  [ "$session" ]
}
tree() {
  table=$(ps -A -o pid= -o ppid= -o pgid= -o stat= $session) ||
    { kill -0 -"$root" && echo -"$root"; return; }
  echo "$table" | awk -v seeds="$root $*" '
    BEGIN { n = split(seeds, list, " "); for (i = 1; i <= n; i++) ours[list[i]] = 1 }
    $4 !~ /^Z/ { order[++count] = $1; parent[$1] = $2; group[$1] = $3; session[$1] = $5 }
    END {
      do {
        grew = 0
        for (p in parent) if (!(p in ours))
          if (parent[p] in ours || group[p] in ours || session[p] in ours) grew = ours[p] = 1
      } while (grew)
      for (i = 1; i <= count; i++) if (order[i] in ours) printf "%s ", order[i]
    }'
}
while read -r line; do
  [ "$line" = look ] && ! shows_sessions || continue
  same=$((same + 1)) skip=$((skip - 1))
  [ $skip -lt 0 ] || continue
  before=$known known=$(tree $known)
  [ "$known" = "$before" ] || same=0
  skip=$((same / 10 < ${MOST_SKIPPED_LOOKS} ? same / 10 : ${MOST_SKIPPED_LOOKS}))
done
shows_sessions
left=$(tree $known)
kill -TERM $left
sleep ${KILL_GRACE_SECONDS} & grace=$!
while left=$(tree $left) && [ -n "$left" ] && kill -0 $grace; do sleep 0.1; done
kill -KILL $left $grace
`;

function startShell(): Deno.ChildProcess {
  // Outside our group, so that whatever kills the group leaves it to do its work.
  const options = { args: ["-c", REAPER_SCRIPT], cwd: "/", detached: true };
  const streams = { stdin: "piped", stdout: "null", stderr: "null" } as const;
  return new Deno.Command("/bin/sh", { ...options, ...streams }).spawn();
}

/** Ends a child's whole process tree when asked to, or when this process dies. Make it first. */
export class Reaper {
  readonly #shell = attempt(startShell);
  #enrolled = false;
  #pipe: WritableStreamDefaultWriter<Uint8Array> | undefined;
  #pid: number | undefined;
  #told = Promise.resolve();
  #reaped: Promise<unknown> | undefined;

  /** Shell code by which a child names itself, in case we die before `watch`. Only Linux can. */
  enrolment(): string[] {
    if (!this.#shell || Deno.build.os !== "linux") return [];
    this.#enrolled = true;
    const pipe = `/proc/${this.#shell.pid}/fd/0`;
    return [`{ echo $$ >>${pipe}; } 2>/dev/null; [ $PPID = ${Deno.pid} ] || exit`];
  }

  /** Resolves once the reaper has been sent the child's id. */
  untilTold(): Promise<void> {
    return this.#told;
  }

  watch(pid: number): void {
    this.#pid = pid;
    if (!this.#enrolled) this.#told = this.#send(String(pid));
    this.#followGrowth();
  }

  /** Has it look at the tree from time to time, and most often while that is young. */
  async #followGrowth(): Promise<void> {
    for (let pause = FIRST_LOOK_SECONDS; !this.#reaped; pause *= 1.1) {
      await sleep(Math.min(pause, SLOWEST_LOOK_SECONDS));
      if (!this.#reaped) await this.#send(`${this.#pid}\nlook`);
    }
  }

  /** SIGTERM, then SIGKILL after the grace. */
  reap(): void {
    // The child may be too young to have named itself.
    if (this.#shell) this.#reaped ??= this.#send(String(this.#pid)).then(() => this.#close());
    else attempt(() => Deno.kill(-this.#pid!, "SIGKILL"));
  }

  /** Waits for a reaping that has begun, or else stands down. */
  async finish(): Promise<void> {
    if (this.#reaped) return void await this.#reaped;
    attempt(() => this.#shell?.kill("SIGKILL"));
    // Nothing waits for this, which would add a millisecond to each call.
    this.#reaped = Promise.resolve(this.#shell?.status).then(() => this.#close());
  }

  #writer(): WritableStreamDefaultWriter<Uint8Array> | undefined {
    return this.#pipe ??= this.#shell?.stdin.getWriter();
  }

  async #send(line: string): Promise<void> {
    await this.#writer()?.write(new TextEncoder().encode(`${line}\n`)).catch(() => {});
  }

  async #close(): Promise<void> {
    await this.#writer()?.close().catch(() => {});
    await this.#shell?.status;
  }
}

/** Gives a process that is being ended its time to go. A negative id is a group. */
export async function waitUntilReaped(pid: number): Promise<void> {
  for (let left = REAPING_SECONDS; left > 0 && isAlive(pid); left -= 0.1) {
    await sleep(0.1);
  }
}

/** Whether a process of ours still exists. A negative id is a group. */
export function isAlive(pid: number): boolean {
  return attempt(() => (Deno.kill(pid, 0), true)) ?? false;
}
