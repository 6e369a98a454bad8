// Debian's cron fires a job. It runs in namespaces of its own, over empty spool folders, so the
// machine's crontabs are neither changed nor run.

import assert from "node:assert/strict";
import { statOf } from "../../lib/base/files.ts";
import { which } from "../../lib/process/programs.ts";
import { AWKWARD, onlyIf, recorder, run } from "../schedule/tools.ts";
import { e2e, EXECUTABLE } from "../support/sandbox.ts";

// cron changes user and group, so a user namespace is not enough: it takes root.
const AS_ROOT = Deno.uid() === 0 ? [] : ["sudo", "-n", "-E"];
const ISOLATED = [
  ...AS_ROOT,
  "unshare",
  "--mount",
  "--pid",
  "--net",
  "--fork",
  "--kill-child",
  "--mount-proc",
];

const SCRIPT = `set -eu
root=$1; shift
trap 'chown -R "$OWNER" "$root"' EXIT
for folder in /var/spool/cron /etc/cron.d /run; do mount -t tmpfs tmpfs $folder; done
mount --bind "$root/empty" /etc/crontab
mkdir -m 1730 /var/spool/cron/crontabs
chgrp crontab /var/spool/cron/crontabs
export HOME="$root/home" PATH=/usr/bin:/bin XDG_CACHE_HOME="$root/cache"
echo '0 0 1 1 * true # theirs' | crontab -
"$@"
/usr/sbin/cron -f &
waited=0
until [ -f "$root/work/record.out" ] || [ $((waited += 1)) -gt 750 ]; do sleep 0.2; done
"$1" unschedule "$3" --yes
crontab -l > "$root/after"
`;

function canRun() {
  const tools = statOf("/usr/sbin/cron") && statOf("/etc/debian_version") && which(ISOLATED[0]);
  // Only CI is asked for sudo.
  const allowed = Deno.uid() === 0 || Deno.env.get("CI") === "true";
  return tools && allowed && run([...ISOLATED, "true"]).code === 0;
}

e2e("cron fires a job whose label, folder and arguments are awkward", async (box) => {
  const { program, recorded } = recorder(box);
  const folder = box.path("it's 100% 日本");
  Deno.mkdirSync(folder);
  box.write(`${box.root}/empty`, "");
  const flags = ["--every", "1m", "--scheduler", "cron", "--yes"];
  const command = [EXECUTABLE, "schedule", "日報 50%", ...flags, "--", program, ...AWKWARD];
  const done = await box.launch([...ISOLATED, "sh", "-c", SCRIPT, "sh", box.root, ...command], {
    cwd: folder,
    env: { OWNER: `${Deno.uid()}` },
  }).done;
  assert.equal(done.code, 0, done.stderr);
  // The arguments went on the line itself, and so through cron's own parser.
  assert.doesNotMatch(done.stdout, /\/bin\/sh /);
  assert.deepEqual(recorded(), [folder, ...AWKWARD]);
  assert.equal(box.read(`${box.root}/after`), "0 0 1 1 * true # theirs\n");
}, onlyIf(canRun()));
